// What is asked of a virtual machine monitor: to boot one kernel, with two serial ports and no other way out.
#pragma once

#include "base/failure.h"

// The guest finds each as the virtio port of this number.
enum machine_port {
	PORT_MUX = 1,
	PORT_FILES,
};

#define KVM_DEVICE "/dev/kvm"

struct machine_shape {
	uint64_t memory_bytes;
	uint32_t cpu_count;
	bool is_emulated; // else it uses KVM
};

// The descriptors are lent.
struct machine {
	struct machine_shape shape;
	int kernel, initramfs;
	int mux_port, files_port; // connected stream sockets
	int console;              // gets what the guest's kernel and the monitor have to say
};

struct vmm {
	const char *program; // its name on PATH
	const char *package; // on Debian and Ubuntu
	// What it may hold beyond the guest's memory.
	uint64_t (*overhead_bytes)(const struct machine_shape *shape);
	// Starts `path`, confined, in the caller's process group, which it cannot leave. It ends when the
	// guest stops. Call it with one thread.
	int (*start)(const char *path, const struct machine *machine, struct failure *failure);
};

extern const struct vmm qemu_microvm;
