# The OCI runtime. docs/containers.md says how engines use it.

all: $(BUILD)/sentryrun-oci

$(BUILD)/sentryrun-oci: $(BUILD)/obj/run/main/sentryrun-oci.c.o $(ARCHIVE)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@
