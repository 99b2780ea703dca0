# The program that runs in the guest under --vm, which has no libraries, and the tests that boot one. See
# docs/two-layers.md.

GUEST_PROGRAM := $(BUILD)/libexec/guest/init
STRIP ?= strip

ifdef SANITIZE
# The sanitizers cannot be linked statically, so they watch only the host's side.
.PHONY: plain-guest
plain-guest:
	@$(MAKE) SANITIZE= $(GUEST_PROGRAM:$(BUILD)/%=build/%)

$(GUEST_PROGRAM): $(BUILD)/%: plain-guest
	@install -C -D build/$* $@
else
$(STATIC)/guest-init: $(BUILD)/obj/run/main/guest-init.c.o $(BUILD)/obj/$(STAND_INS).o $(ARCHIVE)
	$(link_statically)

# Each byte of it is copied at every boot. The file that it is stripped from serves addr2line.
$(GUEST_PROGRAM): $(STATIC)/guest-init
	@mkdir -p $(@D)
	$(STRIP) $< -o $@
endif

# Without the static libraries all else is built, and --vm says what is missing.
ifeq ($(MISSING_ARCHIVES),)
all: $(GUEST_PROGRAM)
endif

.PHONY: test-vm
test-vm: test-build ## run every test that applies under --vm, with KVM if it works here and else emulated
	$(PYTEST) -n auto -m 'not long' --variants vm $(ARGS)
