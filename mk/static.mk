# The same objects linked statically, for a machine that has no libraries. See docs/microvm.md.

STATIC := $(BUILD)/static
# sr-changes is left out: distributions build libgit2 against Kerberos, which has no static form.
STATIC_HELPERS := $(filter-out %/sr-changes,$(HELPERS:$(BUILD)/%=$(STATIC)/%))
STATIC_PRESETS := $(patsubst %,$(STATIC)/libexec/%,$(wildcard presets/*.json))

has_archive = $(filter /%,$(shell $(CC) $(LDFLAGS) -print-file-name=lib$(1).a))
NEEDED_LIBS = $(filter-out -lunwind,$(LIBS))
MISSING_ARCHIVES = $(strip $(foreach name,c $(NEEDED_LIBS:-l%=%),$(if $(call has_archive,$(name)),,lib$(name).a)))
# Which compressors libelf and OpenSSL call depends on the distribution.
STATIC_LIBS = $(NEEDED_LIBS) $(foreach name,z zstd,$(if $(call has_archive,$(name)),-l$(name)))

STAND_INS := run/static_stand_ins.c
STATIC_WRAPPED := $(shell sed -n 's/^__typeof__.* __wrap_\(.*\);/\1/p' $(STAND_INS))
STATIC_LDFLAGS = -static-pie $(filter-out -pie,$(ALL_LDFLAGS)) $(STATIC_WRAPPED:%=-Wl,--wrap=%)

define link_statically
$(if $(SANITIZE),$(error the sanitizers cannot be linked statically))
$(if $(MISSING_ARCHIVES),$(error a static build needs $(MISSING_ARCHIVES); install the static form of each))
@mkdir -p $(@D)
$(CC) $(STATIC_LDFLAGS) $^ $(STATIC_LIBS) -o $@
endef

.PHONY: static
static: $(STATIC)/sentryrun $(STATIC_HELPERS) $(STATIC_PRESETS) ## link the command and its helpers statically, in build/static

$(STATIC)/sentryrun: $(BUILD)/obj/run/main/sentryrun.c.o $(BUILD)/obj/$(STAND_INS).o $(ARCHIVE)
	$(link_statically)

$(STATIC)/libexec/sr-%: $(BUILD)/obj/run/main/sr-%.c.o $(BUILD)/obj/$(STAND_INS).o $(ARCHIVE)
	$(link_statically)

$(STATIC)/libexec/presets/%.json: presets/%.json
	@mkdir -p $(@D)
	cp $< $@

test-programs: $(if $(SANITIZE),,static)
