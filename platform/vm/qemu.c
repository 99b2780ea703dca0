// QEMU's microvm machine. KVM and emulation differ only in the accelerator's arguments.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "platform/vm/confine.h"
#include "platform/vm/counter.h"
#include "platform/vm/vmm.h"

#define TRANSLATION_CACHE_MIB 256
#define OWN_MEMORY (128 * MIB)

// Packaged kernels find virtio's devices only through ACPI, and wait a second for a clock that is missing.
#define MACHINE "microvm,acpi=on,rtc=on,pit=off,pic=off,pcie=off,usb=off,dump-guest-core=off,mem-merge=off"
#define OWN_SANDBOX "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"
// A panic or a reboot ends the monitor. The rest spares the boot what this machine does not have or need.
// `nosocket` concerns only TCP and UDP, whose sockets the guest's kernel never makes.
#define KERNEL_ARGUMENTS \
	"console=ttyS0 loglevel=1 panic=-1 reboot=t no_timer_check tsc=reliable pci=off cryptomgr.notests " \
	"rcupdate.rcu_expedited=1 transparent_hugepage=madvise lsm=landlock audit=0 ipv6.disable=1 " \
	"psi=0 8250.nr_uarts=1 cgroup.memory=nosocket " \
	"initcall_blacklist=" UNUSED_TRACING "," UNUSED_BPF "," UNUSED_OTHERS
// Parts of a packaged kernel that take long to start. One that a kernel does not have is ignored.
#define UNUSED_TRACING \
	"ftrace_check_for_weak_functions,trace_eval_init,tracer_init_tracefs,init_kprobe_trace,init_blk_" \
	"tracer"
// The first of these to run would parse all of the kernel's type information.
#define UNUSED_BPF \
	"cubictcp_register,bpf_tcp_ca_kfunc_init,bpf_key_sig_kfuncs_init,bpf_rstat_kfunc_init,bpf_prog_" \
	"test_run_init,kfunc_init,btf_module_init"
#define UNUSED_OTHERS \
	"tcp_congestion_default,slab_sysfs_init,crypto_kdf108_init,blake2s_mod_init,init_ima,init_encrypted"

// What it is given, after stdin, stdout and stderr.
enum {
	KERNEL_FD = 3,
	INITRAMFS_FD,
	MUX_FD,
	FILES_FD,
	FD_COUNT,
};

struct word {
	char text[KIB];
};

#define WORD(...) \
	({ \
		struct word word_; \
		snprintf(word_.text, sizeof word_.text, __VA_ARGS__); \
		word_; \
	})

struct accelerator {
	struct word name, kernel_arguments;
	const char *cpu;
};

// An emulated guest reads the host's cycle counter, and has no other clock by which to learn its rate. Five
// levels of page tables, copying by `rep movsb`, and rewriting the kernel for one core are slow to emulate.
// With a thread for each core, QEMU 7.2 now and then leaves a boot with a core stuck in the guest's kernel.
static struct accelerator accelerator_of(const struct machine_shape *shape)
{
	if (!shape->is_emulated)
		return (struct accelerator){{"kvm"}, {""}, "host"};
	return (struct accelerator){WORD("tcg,thread=single,tb-size=%d", TRANSLATION_CACHE_MIB),
				    WORD(" noreplace-smp tsc_early_khz=%" PRIu64, cycle_counter_khz()),
				    "max,la57=off,erms=off"};
}

static uint64_t overhead_bytes(const struct machine_shape *shape)
{
	return OWN_MEMORY + shape->memory_bytes / 128 +
	       (shape->is_emulated ? TRANSLATION_CACHE_MIB * MIB * 2 : 0);
}

static int place_descriptors(const struct machine *machine)
{
	int given[FD_COUNT] = {STDIN_FILENO,       machine->console,  machine->console,   machine->kernel,
			       machine->initramfs, machine->mux_port, machine->files_port};
	return host_keep_descriptors(given, FD_COUNT);
}

static int execute(const char *path, const struct machine *machine)
{
	const struct machine_shape *shape = &machine->shape;
	struct accelerator accelerator = accelerator_of(shape);
	// clang-format off
	const char *arguments[] = {
		path, "-nodefaults", "-no-user-config", "-no-reboot",
		"-display", "none", "-monitor", "none", "-nic", "none", "-serial", "stdio",
		"-sandbox", OWN_SANDBOX,
		"-machine", MACHINE,
		"-accel", accelerator.name.text,
		"-cpu", accelerator.cpu,
		"-smp", (struct word[]){WORD("%u", shape->cpu_count)}->text,
		"-m", (struct word[]){WORD("%" PRIu64 "M", shape->memory_bytes / MIB)}->text,
		"-kernel", (struct word[]){WORD("/proc/self/fd/%d", KERNEL_FD)}->text,
		"-initrd", (struct word[]){WORD("/proc/self/fd/%d", INITRAMFS_FD)}->text,
		"-append", (struct word[]){WORD(KERNEL_ARGUMENTS "%.64s", accelerator.kernel_arguments.text)}->text,
		"-device", (struct word[]){WORD("virtio-serial-device,max_ports=%d", PORT_FILES + 1)}->text,
		"-chardev", (struct word[]){WORD("socket,id=mux,fd=%d", MUX_FD)}->text,
		"-device", (struct word[]){WORD("virtserialport,chardev=mux,nr=%d", PORT_MUX)}->text,
		"-chardev", (struct word[]){WORD("socket,id=files,fd=%d", FILES_FD)}->text,
		"-device", (struct word[]){WORD("virtserialport,chardev=files,nr=%d", PORT_FILES)}->text,
		NULL,
	};
	// clang-format on
	// It looks for its firmware in the current folder first, where the job may write.
	int error = chdir("/") < 0 ? host_error() : place_descriptors(machine);
	if (error == 0)
		error = vmm_confine(path, (int[]){KERNEL_FD, INITRAMFS_FD}, 2, !shape->is_emulated);
	return error < 0 ? error : (int)host_result(execve(path, (char **)arguments, (char *[]){NULL}));
}

static int start(const char *path, const struct machine *machine, struct failure *failure)
{
	pid_t pid = fork();
	if (pid < 0)
		return refuse(failure, "cannot start %s: %s", escaped(path).text, strerror(errno));
	if (pid > 0)
		return 0;
	int error = execute(path, machine);
	dprintf(STDERR_FILENO, "cannot confine and execute %s: %s\n", path, strerror(-error));
	_exit(1);
}

const struct vmm qemu_microvm = {"qemu-system-x86_64", "qemu-system-x86", overhead_bytes, start};
