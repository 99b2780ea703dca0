# Formatting, static checks and generated pages.

RUFF ?= ruff
files_named = $(sort $(shell find $(wildcard $(LAYERS) bench examples packaging tests tools) -name '$(1)' -not -path '*/corpus/*'))
C_FILES = $(call files_named,*.[ch])
PYTHON_FILES = $(call files_named,*.py)
SHELL_FILES = .ci/run $(call files_named,*.sh) $(call files_named,*.bash)

LINTERS := lint-format lint-layers lint-docs lint-shell lint-python lint-compiler lint-tidy
.PHONY: docs format lint $(LINTERS)

docs: ## regenerate docs/syscalls.md
	@mkdir -p build
	$(PYTHON) tools/syscall_page.py > build/syscalls.md
	@mv build/syscalls.md docs/syscalls.md

format: ## lay out the C and the Python
	@clang-format -i $(C_FILES)
	@$(RUFF) format -q $(PYTHON_FILES)

lint: ## run every static check
	@tools/packages.sh install build test lint
	@$(MAKE) $(ALL_CORES) --keep-going --output-sync $(LINTERS)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)

lint-layers:
	@tools/check_layers.sh $(LAYERS)

lint-docs:
	@$(PYTHON) tools/syscall_page.py | cmp -s - docs/syscalls.md || \
		{ echo 'docs/syscalls.md is stale: run `make docs`' >&2; exit 1; }

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-python:
	@command -v $(RUFF) > /dev/null || { echo 'ruff is missing: try `pipx install ruff`' >&2; exit 1; }
	@$(RUFF) check -q $(PYTHON_FILES)
	@$(RUFF) format -q --diff $(PYTHON_FILES)
	@mypy --no-error-summary $(foreach file,$(PYTHON_FILES),$(if $(filter test_% conftest.py,$(notdir $(file))),,$(file)))

# Each of these two checks a C file again only when it or one of its headers has changed.
LINTED = $(filter %.c,$(C_FILES))
LINT_FLAGS = $(LANGUAGE) $(WARNINGS) $(CPPFLAGS)
GENERATED_HEADERS := $(BUILD)/generated/syscall_names.inc

build/lint/%.compiled: % | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@$(CC) $(LINT_FLAGS) -Werror -fsyntax-only -MMD -MP -MT $@ -MF $@.d $<
	@touch $@

# The analyzer's default depth would take several times as long, on a project this size.
build/lint/%.tidied: % build/lint/%.compiled .clang-tidy
	@clang-tidy --quiet $< -- $(LANGUAGE) $(CPPFLAGS) -w -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=10000
	@touch $@

ifneq ($(filter lint-compiler lint-tidy,$(MAKECMDGOALS)),)
lint-compiler: $(LINTED:%=build/lint/%.compiled)
lint-tidy: $(LINTED:%=build/lint/%.tidied)
endif
-include $(shell find build/lint -name '*.d' 2>/dev/null)
