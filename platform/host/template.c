// The template: a fork of the Sentry that maps the stub's image and is then emptied of everything else.
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "base/pidfd.h"
#include "platform/host/backend.h"
#include "platform/sched/doorbell.h"

enum {
	LOWEST_ADDRESS = 0x10000,
	HWCAP2_FSGSBASE_BIT = 1 << 1,
	ORIGINAL_RSEQ_SIZE = 32,
};

#define AREA_SIZE (STUB_SEATS_OFFSET + (uint64_t)DOORBELL_SLOTS * STUB_SEAT_SIZE)

extern const char stub_image[], stub_image_end[];

static struct platform_layout layout;

const struct platform_layout *platform_layout(void)
{
	return &layout;
}

uint64_t stub_area_address(void)
{
	return layout.end;
}

const struct stub_header *stub_image_header(void)
{
	return (const struct stub_header *)stub_image;
}

bool host_has_fsgsbase(void)
{
	return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE_BIT;
}

// A shortcut finds its mailbox through GS.
void layout_offer_shortcuts(void)
{
	if (host_has_fsgsbase())
		layout.shortcut_entry = layout.end + stub_image_header()->shortcut_entry;
}

// The kernel's own mappings are the only ones that refuse this advice. /proc is closed to us by now.
static bool is_kernel_page(uint64_t address)
{
	return host_result(madvise((void *)address, GUEST_PAGE_SIZE, MADV_DODUMP)) == -EINVAL;
}

static void find_vdso(void)
{
	layout.vvar = layout.vdso = getauxval(AT_SYSINFO_EHDR);
	if (!layout.vdso)
		return;
	while (is_kernel_page(layout.vdso + layout.vdso_size))
		layout.vdso_size += GUEST_PAGE_SIZE;
	while (is_kernel_page(layout.vvar - GUEST_PAGE_SIZE))
		layout.vvar -= GUEST_PAGE_SIZE;
	layout.vvar_size = layout.vdso - layout.vvar;
	if (!layout.vdso_size)
		layout.vvar = layout.vdso = layout.vvar_size = 0;
}

int layout_choose(void)
{
	find_vdso();
	layout.start = LOWEST_ADDRESS;
	layout.end = align_down(layout.vdso ? layout.vvar : GUEST_ADDRESS_END, STUB_AREA_ALIGNMENT);
	for (int attempt = 0; attempt < 64; attempt++) {
		layout.end -= STUB_AREA_ALIGNMENT;
		void *trial = mmap((void *)layout.end, AREA_SIZE, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
		if (trial != MAP_FAILED)
			return (int)host_result(munmap(trial, AREA_SIZE));
	}
	return host_error();
}

static int map_image(int seats_fd)
{
	size_t size = (size_t)(stub_image_end - stub_image);
	ASSERT(size <= STUB_CODE_SIZE);
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
	char *image = mmap((void *)layout.end, size, PROT_READ | PROT_WRITE, flags, -1, 0);
	if (image == MAP_FAILED || mmap(image + STUB_SCRATCH_OFFSET, SCRATCH_SIZE, PROT_READ | PROT_WRITE,
					flags, -1, 0) == MAP_FAILED)
		return host_error();

	struct stub_header *header = memcpy(image, stub_image, size);
	header->has_fsgsbase = host_has_fsgsbase();
	header->seats_fd = seats_fd;
	uint32_t tag = -__builtin_bswap32((uint32_t)(layout.end >> 32));
	memcpy(image + header->shortcut_tag, &tag, sizeof tag);
	return (int)host_result(mprotect(image, size, PROT_READ | PROT_EXEC));
}

// The registration outlives a fork, and the kernel would go on writing to what becomes the workload's memory.
static int forget_rseq(void)
{
	if (!__rseq_size)
		return 0;
	char *area = (char *)__builtin_thread_pointer() + __rseq_offset;
	size_t size = max_size(__rseq_size, ORIGINAL_RSEQ_SIZE);
	return (int)host_result(syscall(SYS_rseq, area, size, RSEQ_FLAG_UNREGISTER, RSEQ_SIG));
}

static int become_template(int seats_fd, int (*setup)(void))
{
	prctl(PR_SET_NAME, "sr-stub");
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	int error = forget_rseq();
	if (!error)
		error = map_image(seats_fd);
	return error ? error : setup();
}

int template_fork(struct context *template, int seats_fd, int (*setup)(void))
{
	int pidfd = -1;
	long pid =
		host_result(syscall(SYS_clone, CLONE_FILES | CLONE_PIDFD | SIGCHLD, NULL, &pidfd, NULL, 0));
	if (pid == 0)
		_exit(-become_template(seats_fd, setup));
	template->pid = (pid_t)pid;
	template->pidfd = pidfd;
	return pid < 0 ? (int)pid : 0;
}

int template_failure(const struct context *template)
{
	siginfo_t info = {0};
	if (waitid(P_PIDFD, (id_t) template->pidfd, &info, WEXITED | WNOHANG | WNOWAIT))
		return host_error();
	if (!info.si_pid || info.si_code == CLD_TRAPPED)
		return 0;
	return info.si_code == CLD_EXITED && info.si_status ? -info.si_status : -EPERM;
}

int template_empty(struct context *template)
{
	uint64_t kept_end = layout.end + AREA_SIZE;
	uint64_t vdso_start = layout.vdso ? layout.vvar : GUEST_ADDRESS_END - GUEST_PAGE_SIZE;
	uint64_t vdso_end = layout.vdso ? layout.vdso + layout.vdso_size : vdso_start;
	const struct memory_change changes[] = {
		{.kind = MEMORY_UNMAP, .address = 0, .length = layout.end},
		{.kind = MEMORY_UNMAP, .address = kept_end, .length = vdso_start - kept_end},
		{.kind = MEMORY_UNMAP, .address = vdso_end, .length = GUEST_ADDRESS_END - vdso_end},
	};
	return context_change_memory(template, changes, vdso_end < GUEST_ADDRESS_END ? 3 : 2, NULL);
}
