# `make` builds build/sentryrun and its helpers in build/libexec. `make help` lists the other targets.
# SANITIZE=1 builds the same under AddressSanitizer and UBSan, in build/asan.

.DEFAULT_GOAL := all
MAKEFLAGS += --no-builtin-rules
.SECONDARY:
.DELETE_ON_ERROR:

ifdef SANITIZE
BUILD ?= build/asan
OPTIMIZE ?= -O1
VARIANT_FLAGS ?= -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -DSR_DEBUG
else
BUILD ?= build
OPTIMIZE ?= -O2
VARIANT_FLAGS ?= -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
endif

# GCC takes a waiter on the stack, linked into a list and removed again, for a dangling pointer.
NO_FALSE_ALARMS := $(if $(findstring clang,$(CC)),,-Wno-dangling-pointer)
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wstrict-prototypes -Wmissing-prototypes \
	-Wimplicit-fallthrough -Wno-unused-parameter $(NO_FALSE_ALARMS) $(if $(WERROR),-Werror)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fno-strict-overflow \
	-fno-strict-aliasing -fno-delete-null-pointer-checks
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD)/generated
ALL_CFLAGS = $(LANGUAGE) $(OPTIMIZE) -g -pthread -ffunction-sections -fdata-sections $(WARNINGS) \
	$(HARDENING) $(VARIANT_FLAGS) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pie -pthread -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections $(VARIANT_FLAGS) \
	$(LDFLAGS)
LIBS := -lseccomp -ljansson -lelf -lunwind -lcares -lssl -lcrypto

# Everything but the programs' entry points and the freestanding stub goes into one archive, from which each
# program takes only what it refers to.
LAYERS := base policy platform gofer sentry syscalls run
SOURCES := $(sort $(shell find $(LAYERS) -name '*.[cS]' -not -path 'platform/stub/*' -not -path 'run/main/*'))
OBJECTS := $(SOURCES:%=$(BUILD)/obj/%.o)
ARCHIVE := $(BUILD)/obj/all.a
HELPERS := $(patsubst run/main/%.c,$(BUILD)/libexec/%,$(wildcard run/main/sr-*.c))

.PHONY: all clean help
all: $(BUILD)/sentryrun $(HELPERS) ## build the command and its helpers

$(BUILD)/obj/%.o: %
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(ARCHIVE): $(OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/sentryrun: $(BUILD)/obj/run/main/sentryrun.c.o $(ARCHIVE)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/libexec/%: $(BUILD)/obj/run/main/%.c.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

clean: ## remove everything built
	rm -rf build

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk | sort | expand -t 16

include $(wildcard mk/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
