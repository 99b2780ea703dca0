# The OCI runtime. docs/containers.md says how engines use it.

all: $(BUILD)/sentryrun-oci

$(BUILD)/sentryrun-oci: $(BUILD)/obj/run/main/sentryrun-oci.c.o $(ARCHIVE)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

.PHONY: test-engines bench-engines
test-engines: ## as root: run the OCI runtime under podman, containerd and, if it is installed, Docker
	@tools/packages.sh install build test engines
	@$(MAKE) $(ALL_CORES) --silent all
	BUILD='$(abspath $(BUILD))' $(PYTEST) tests/engines $(ARGS)

bench-engines: ## as root: measure a container's start beside runc's, alone and under podman and ctr
	@tools/packages.sh install build bench engines
	@$(MAKE) $(ALL_CORES) --silent bench-programs
	PYTHONPATH=tests $(PYTHON) -m engines $(BUILD) $(PYTHON) -m bench start/true --rounds 21 \
		--runners runc,sentryrun-oci,podman-runc,podman-sentryrun,ctr-runc,ctr-sentryrun $(ARGS)
