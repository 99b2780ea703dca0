# Before the first object is compiled, says which packages are missing.

$(BUILD)/obj/packages.checked:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' tools/packages.sh check
	@mkdir -p $(@D) && touch $@

$(OBJECTS) $(patsubst %,$(BUILD)/obj/%.o,$(wildcard run/main/*.c)): | $(BUILD)/obj/packages.checked

# For a nested make: every core, unless the caller chose a number.
ALL_CORES = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) --no-print-directory
