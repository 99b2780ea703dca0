# libsentryrun.so and its header. Its sources are compiled a second time, as position-independent code.

LIBRARY_SONAME := libsentryrun.so.1
LIBRARY_SOURCES := $(wildcard run/library/*.c) run/control.c run/helper/spawn.c \
	$(addprefix base/,alloc.c array.c buffer.c cursor.c host.c log.c passing.c strings.c)

all: $(BUILD)/libsentryrun.so $(BUILD)/include/sentryrun.h

$(BUILD)/obj/shared/%.o: %
	@mkdir -p $(@D)
	$(CC) $(filter-out -fPIE,$(ALL_CFLAGS)) -fPIC -MMD -MP -c $< -o $@

$(BUILD)/$(LIBRARY_SONAME): $(LIBRARY_SOURCES:%=$(BUILD)/obj/shared/%.o) run/library/exports.map
	$(CC) -shared $(filter-out -pie,$(ALL_LDFLAGS)) -Wl,-soname,$(LIBRARY_SONAME),--no-undefined \
		-Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^) -o $@

$(BUILD)/libsentryrun.so: $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(<F) $@

$(BUILD)/include/sentryrun.h: run/library/sentryrun.h
	install -D -m 644 $< $@

# The example includes the header as an installed program would.
build/lint/examples/%: override CPPFLAGS += -Irun/library
