// Small buffers ride in the mailbox, which spares the Sentry a host call for each. A wrong guess here costs
// only time: the Sentry fetches whatever did not come along.
#include <sys/syscall.h>

#include "platform/packed_lists.h"
#include "platform/stub/stub.h"

enum {
	MAX_STRING = 1024
};

enum extent {
	NONE,
	STRING,
	FIXED,   // `size` bytes
	COUNTED, // the next argument counts items of `size` bytes
};

struct window {
	uint8_t extent, argument, size;
};

#define PATH(argument) \
	{ \
		STRING, argument, 0 \
	}

// clang-format off
static const struct window windows[][MAILBOX_WINDOWS] = {
	[SYS_write] = {{COUNTED, 1, 1}},
	[SYS_pwrite64] = {{COUNTED, 1, 1}},
	[SYS_sendto] = {{COUNTED, 1, 1}},
	[SYS_readv] = {{COUNTED, 1, 16}},
	[SYS_writev] = {{COUNTED, 1, 16}},
	[SYS_sendmsg] = {{FIXED, 1, 56}},
	[SYS_recvmsg] = {{FIXED, 1, 56}},
	[SYS_poll] = {{COUNTED, 0, 8}},
	[SYS_ppoll] = {{COUNTED, 0, 8}, {FIXED, 2, 16}},
	[SYS_epoll_ctl] = {{FIXED, 3, 12}},
	[SYS_fcntl] = {{FIXED, 2, 32}},
	[SYS_rt_sigaction] = {{FIXED, 1, 32}},
	[SYS_rt_sigprocmask] = {{FIXED, 1, 8}},
	[SYS_prlimit64] = {{FIXED, 2, 16}},
	[SYS_nanosleep] = {{FIXED, 0, 16}},
	[SYS_clock_nanosleep] = {{FIXED, 2, 16}},
	[SYS_open] = {PATH(0)},
	[SYS_stat] = {PATH(0)},
	[SYS_lstat] = {PATH(0)},
	[SYS_statfs] = {PATH(0)},
	[SYS_access] = {PATH(0)},
	[SYS_readlink] = {PATH(0)},
	[SYS_chdir] = {PATH(0)},
	[SYS_chmod] = {PATH(0)},
	[SYS_mkdir] = {PATH(0)},
	[SYS_rmdir] = {PATH(0)},
	[SYS_unlink] = {PATH(0)},
	[SYS_execve] = {PATH(0)},
	[SYS_link] = {PATH(0), PATH(1)},
	[SYS_rename] = {PATH(0), PATH(1)},
	[SYS_openat] = {PATH(1)},
	[SYS_newfstatat] = {PATH(1)},
	[SYS_statx] = {PATH(1)},
	[SYS_faccessat] = {PATH(1)},
	[SYS_faccessat2] = {PATH(1)},
	[SYS_readlinkat] = {PATH(1)},
	[SYS_mkdirat] = {PATH(1)},
	[SYS_unlinkat] = {PATH(1)},
	[SYS_renameat] = {PATH(1), PATH(3)},
	[SYS_renameat2] = {PATH(1), PATH(3)},
};
// clang-format on

static int64_t fill(const struct window *window, const uint64_t *args, uint8_t *to, uint64_t room)
{
	const void *from = (const void *)args[window->argument];
	// Some arguments are numbers or pointers, depending on a command; a fault is dear.
	if (window->extent == NONE || (uint64_t)from < 0x10000 || (uint64_t)from >= stub_area())
		return 0;
	if (window->extent == STRING)
		return stub_copy_string(to, from, MAX_STRING);
	uint64_t count = window->extent == COUNTED ? args[window->argument + 1] : 1;
	return count <= room / window->size ? stub_copy(to, from, count * window->size) : 0;
}

_Static_assert(MAX_STRING + sizeof(struct packed_lists) <= MAILBOX_WINDOW_BYTES, "they fit after a path");

// Adds the strings of a list, and gives their count, or -1.
static int64_t pack_list(uint64_t list, char *text, uint64_t *used)
{
	for (int64_t count = 0;; count++, list += sizeof(uint64_t)) {
		uint64_t string = 0;
		if (list >= stub_area() || stub_copy(&string, (const void *)list, sizeof string) < 0)
			return -1;
		if (!string)
			return count;
		int64_t size = string < stub_area() ? stub_copy_string(text + *used, (const void *)string,
								       MAX_PACKED_TEXT - *used)
						    : -1;
		if (size < 0)
			return -1;
		*used += (uint64_t)size;
	}
}

// Gives the size, or 0.
static uint64_t pack_lists(const uint64_t *args, struct packed_lists *out)
{
	uint64_t used = 0;
	int64_t count = args[1] && args[2] ? pack_list(args[1], out->text, &used) : -1;
	if (count < 0 || pack_list(args[2], out->text, &used) < 0)
		return 0;
	out->argument_count = (uint32_t)count;
	return offsetof(struct packed_lists, text) + used;
}

void fill_windows(struct mailbox *mailbox)
{
	bool known = mailbox->value < sizeof windows / sizeof windows[0];
	uint64_t used = 0;
	for (int i = 0; i < MAILBOX_WINDOWS; i++) {
		const struct window *window = &windows[known ? mailbox->value : SYS_read][i];
		int64_t size = fill(window, mailbox->args, mailbox->window_bytes + used,
				    MAILBOX_WINDOW_BYTES - used);
		mailbox->windows[i] =
			(struct mailbox_range){mailbox->args[window->argument], size > 0 ? size : 0};
		used += mailbox->windows[i].size;
	}
	if (mailbox->value == SYS_execve)
		mailbox->windows[1] = (struct mailbox_range){
			PACKED_LISTS_ADDRESS,
			pack_lists(mailbox->args, (void *)(mailbox->window_bytes + used))};
}

void apply_writes(struct mailbox *mailbox)
{
	for (uint64_t at = 0; at < mailbox->write_bytes;) {
		const struct mailbox_range *range = (const struct mailbox_range *)(mailbox->writes + at);
		// This faults only if another thread unmapped the buffer during the call.
		stub_copy((void *)range->address, range + 1, range->size);
		at += sizeof *range + ((range->size + 7) & ~7ULL);
	}
}

bool syscall_needs_gate(uint64_t number)
{
	switch (number) {
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mprotect:
	case SYS_mremap:
	case SYS_madvise:
	case SYS_brk:
	case SYS_clone:
	case SYS_clone3:
	case SYS_fork:
	case SYS_vfork:
	case SYS_execve:
	case SYS_exit:
	case SYS_exit_group:
		return true;
	default:
		return false;
	}
}
