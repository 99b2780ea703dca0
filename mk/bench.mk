# The benchmark. docs/performance.md says what it measures and how.

BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/programs/*.c))

$(BENCH_PROGRAMS): $(BUILD)/%: %.c bench/programs/common.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -O2 -pthread $(WARNINGS) $(BENCH_LDFLAGS) $< -o $@

$(BUILD)/bench/programs/bare-init: BENCH_LDFLAGS := -static

.PHONY: bench bench-programs
bench-programs: all $(BENCH_PROGRAMS)

# The harness has a test of its own.
test-programs: $(if $(SANITIZE),,$(BENCH_PROGRAMS))

bench: ## measure us and each installed peer: [ARGS='jobs --runners seccomp,runsc']
	@tools/packages.sh install build bench
	@$(MAKE) $(ALL_CORES) bench-programs
	$(PYTHON) -m bench $(ARGS)
