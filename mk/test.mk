# Tests. docs/development.md says what each kind is for.

# The distribution's Python, which is where its pytest packages are.
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -m pytest

# In each folder, the C files that are not tests are helpers that any of its tests may call.
tests_in = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/$(1)/*_$(2).c))
helpers_in = $(filter-out %_$(2).c,$(wildcard tests/$(1)/*.c))

# ---- Unit tests link the product's archive, as do the fuzzers, which here only replay their corpus.

UNIT_TESTS := $(call tests_in,unit,test)
FUZZ_REPLAYS := $(call tests_in,fuzz,fuzz)
FUZZ_HELPERS := $(patsubst %,$(BUILD)/obj/%.o,$(call helpers_in,fuzz,fuzz))

$(BUILD)/obj/tests/unit/helpers.a: $(patsubst %,$(BUILD)/obj/%.o,$(call helpers_in,unit,test))
$(BUILD)/obj/tests/fuzz/helpers.a: $(FUZZ_HELPERS)
$(BUILD)/plain/tests/guest/helpers.a: $(patsubst %,$(BUILD)/plain/%.o,$(call helpers_in,guest,test))
%/helpers.a:
	@mkdir -p $(@D) && rm -f $@
	@$(AR) qcsT $@ $^

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.c.o $(BUILD)/obj/tests/unit/helpers.a $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -lcmocka -o $@

# Under libFuzzer, its own main is linked first, so the one in replay.c is left in the archive.
$(FUZZ_REPLAYS): $(BUILD)/%: $(BUILD)/obj/%.c.o $(BUILD)/obj/tests/fuzz/helpers.a $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(FUZZ_ENGINE) $^ $(LIBS) -o $@

# The file gofer's fuzzer works in a real folder.
$(BUILD)/tests/fuzz/gofer_request_fuzz: $(BUILD)/obj/tests/unit/temporary_tree.c.o

# ---- Guest tests and the end-to-end tests' programs are workloads: plain programs, never sanitized, and not
# fortified, since they pass bad arguments on purpose.

GUEST_TESTS := $(call tests_in,guest,test)
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

$(BUILD)/plain/%.o: %
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -O1 -g -U_FORTIFY_SOURCE -pthread $(WARNINGS) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(GUEST_TESTS): $(BUILD)/%: $(BUILD)/plain/%.c.o $(BUILD)/plain/tests/guest/helpers.a
	@mkdir -p $(@D)
	$(CC) -pthread $^ -lcmocka -lm -o $@

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/plain/%.c.o
	@mkdir -p $(@D)
	$(CC) -pthread $^ -lm -o $@

-include $(wildcard $(BUILD)/plain/tests/*/*.d)

# ---- Running them.

.PHONY: test test-long test-one test-build test-programs fuzz fuzzers

test-programs: all $(UNIT_TESTS) $(if $(SANITIZE),$(FUZZ_REPLAYS),$(GUEST_TESTS) $(TEST_PROGRAMS))

test-build:
	@tools/packages.sh install build test vm
	@$(MAKE) $(ALL_CORES) test-programs
	@$(MAKE) $(ALL_CORES) SANITIZE=1 test-programs

test: test-build ## install what is missing, build, and run the tests
	$(PYTEST) -n auto -m 'not long' $(ARGS)

test-long: test-build ## run the tests that take minutes
	@tools/packages.sh install long
	$(PYTEST) -m long $(ARGS)

VARIANTS ?= native,seccomp
ONE_PROGRAM = $(basename $(filter %.c,$(T)))
ONE_LINKED = $(filter-out tests/guest/%,$(ONE_PROGRAM))
ONE_WORKLOAD = $(addprefix build/,$(filter tests/guest/%,$(ONE_PROGRAM))) $(if $(filter-out %.c,$(T)),$(TEST_PROGRAMS))
one_needs = $(if $(filter tests/guest/%,$(T))$(filter-out %.c,$(T)),all) $(addprefix $(1)/,$(ONE_LINKED))

test-one: ## build and run one file: T=tests/guest/pipe_test.c [VARIANTS=native,ptrace,asan] [ARGS='-k name']
	$(if $(T),,$(error name a test file, as in T=tests/guest/pipe_test.c))
	@$(MAKE) $(ALL_CORES) $(ONE_WORKLOAD) $(if $(filter-out native,$(VARIANTS))$(ONE_LINKED),$(call one_needs,build))
	@$(if $(findstring asan,$(VARIANTS)),$(MAKE) $(ALL_CORES) SANITIZE=1 $(call one_needs,build/asan))
	@$(PYTEST) --variants $(VARIANTS) $(ARGS) \
		$(if $(ONE_PROGRAM),tests/test_c_programs.py $(ONE_PROGRAM:%=--program %)) $(filter-out %.c,$(T))

# ---- Fuzzing.

FUZZERS ?= $(notdir $(FUZZ_REPLAYS))
FUZZ_SECONDS ?= 60
FUZZ_FLAGS := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-DSR_DEBUG

fuzzers:
	@tools/packages.sh install build fuzz
	@$(MAKE) $(ALL_CORES) CC=clang SANITIZE=1 BUILD=build/fuzz VARIANT_FLAGS='$(FUZZ_FLAGS)' \
		FUZZ_ENGINE=-fsanitize=fuzzer $(FUZZERS:%=build/fuzz/tests/fuzz/%)

fuzz: fuzzers ## run each fuzzer for a while: [FUZZERS=policy_fuzz] [FUZZ_SECONDS=600]
	@set -e; for name in $(FUZZERS); do \
		mkdir -p build/fuzz/corpus/$$name; \
		build/fuzz/tests/fuzz/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
			-artifact_prefix=build/fuzz/$$name- build/fuzz/corpus/$$name \
			$$(ls -d tests/fuzz/corpus/$$name 2>/dev/null); \
	done
