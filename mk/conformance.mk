# Outside suites, run from where the user has put them. See docs/development.md.

LTP ?= /opt/ltp
CPYTHON ?= /usr/bin/python3.11
PLATFORMS ?= seccomp ptrace

.PHONY: conformance
conformance: $(if $(filter-out native,$(PLATFORMS)),all) ## run LTP and CPython's tests: LTP=DIR [ONLY='open0* test_os'] [PLATFORMS=seccomp]
	@set -f; PYTHONPATH=tests $(PYTHON) -m conformance --ltp '$(LTP)' --cpython '$(CPYTHON)' \
		--platforms $(PLATFORMS) $(if $(JOBS),--jobs $(JOBS)) -- $(ONLY)
