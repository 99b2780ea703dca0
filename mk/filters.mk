# Compiles each NAME_rules.c into the seccomp program NAME_filter. See platform/lockdown/rules.h.

RULE_SOURCES := $(shell grep -l ^FILTER_RULES $(filter %_rules.c,$(SOURCES)))
FILTER_COMPILER := tools/compile_filter.c platform/lockdown/rules.h platform/lockdown/common.def

$(BUILD)/generated/%_filter.c: %_rules.c $(FILTER_COMPILER)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(filter %.c,$^) -lseccomp -o $(@:.c=)
	$(@:.c=) $(notdir $*) $(if $(SANITIZE),sanitized) > $@

$(ARCHIVE): $(RULE_SOURCES:%_rules.c=$(BUILD)/obj/$(BUILD)/generated/%_filter.c.o)

# The host's name for each syscall number, as initializers of an array.
$(BUILD)/generated/syscall_names.inc:
	@mkdir -p $(@D)
	$(CC) -E -dM -include asm/unistd.h -x c /dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

$(BUILD)/obj/platform/debug/syscall_name.c.o: $(BUILD)/generated/syscall_names.inc

$(patsubst %_rules.c,$(BUILD)/generated/%_filter.c,$(filter gofer/net/%,$(RULE_SOURCES))): gofer/net/rules.h
