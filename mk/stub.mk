# The stub runs inside the workload's address space, with no libc, sanitizer or vector register. It is linked
# into a flat image that platform/host/image.S embeds.

STUB_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard platform/stub/*.[cS]))
STUB_IMAGE := $(BUILD)/obj/platform/stub/stub.bin

$(STUB_OBJECTS): ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) -O2 -ffreestanding -fPIE -fno-stack-protector \
	-fno-asynchronous-unwind-tables -fcf-protection=none -fno-jump-tables -fno-strict-aliasing \
	-U_FORTIFY_SOURCE -mgeneral-regs-only

$(STUB_IMAGE): platform/stub/stub.ld $(STUB_OBJECTS)
	$(LD) -static -T $^ -o $(@:.bin=.elf)
	objcopy -O binary -j .image $(@:.bin=.elf) $@

$(BUILD)/obj/platform/host/image.S.o: $(STUB_IMAGE)
$(BUILD)/obj/platform/host/image.S.o: ALL_CFLAGS += -DSTUB_IMAGE='"$(STUB_IMAGE)"'
