// /proc/sys. It tells the limits that the Sentry keeps; none of them can be changed through it.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "sentry/fs/dev/memory.h"
#include "sentry/fs/event/epoll.h"
#include "sentry/fs/inotify/inotify.h"
#include "sentry/fs/pipe/pipe.h"
#include "sentry/fs/proc/tables.h"
#include "sentry/fs/tty/tty.h"
#include "sentry/ipc/limits.h"
#include "sentry/mm/mm.h"
#include "sentry/net/limits.h"
#include "sentry/task/machine.h"
#include "sentry/task/task.h"
#include "sentry/vfs/aio.h"
#include "sentry/vfs/fd_table.h"

#define UUID_SIZE 16
#define OVERFLOW_ID 65534

static int show_name(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "%s\n", (const char *)&machine()->names + *(const size_t *)query->entry->data);
	return 0;
}

#define ENTRY_NAME(called, field) \
	{ \
		.name = (called), .mode = S_IFREG | 0444, .show = show_name, .data = &(const size_t) \
		{ \
			offsetof(struct utsname, field) \
		} \
	}

static int show_task_limit(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "%zu\n", task_statistics()->task_limit);
	return 0;
}

static int show_last_pid(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "%d\n", task_statistics()->last_pid);
	return 0;
}

static int show_semaphore_limits(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "%d\t%d\t%d\t%d\n", IPC_SEMMSL, IPC_SEMMNS, IPC_SEMOPM, IPC_SEMMNI);
	return 0;
}

static int show_terminal_count(const struct query *query, struct buffer *out)
{
	int count = 0;
	for (int index = 0; index < TTY_LIMIT; index++)
		count += tty_find(index) != NULL;
	buffer_printf(out, "%d\n", count);
	return 0;
}

// Version 4.
static int make_uuid(uint8_t *uuid)
{
	if (getrandom(uuid, UUID_SIZE, 0) != UUID_SIZE)
		return -EIO;
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
	return 0;
}

static void add_uuid(struct buffer *out, const uint8_t *uuid)
{
	for (int i = 0; i < UUID_SIZE; i++)
		buffer_printf(out, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", uuid[i]);
	buffer_add_text(out, "\n");
}

static int show_uuid(const struct query *query, struct buffer *out)
{
	uint8_t uuid[UUID_SIZE];
	int error = make_uuid(uuid);
	if (!error)
		add_uuid(out, uuid);
	return error;
}

static int show_boot_id(const struct query *query, struct buffer *out)
{
	static uint8_t uuid[UUID_SIZE];
	int error = uuid[6] ? 0 : make_uuid(uuid);
	if (!error)
		add_uuid(out, uuid);
	return error;
}

static const struct entry random_entries[] = {
	ENTRY_FILE("boot_id", show_boot_id),
	ENTRY_FILE("uuid", show_uuid),
	ENTRY_NUMBER("entropy_avail", ENTROPY_BITS),
	ENTRY_NUMBER("poolsize", ENTROPY_BITS),
	{0},
};

static const struct entry pty_entries[] = {
	ENTRY_NUMBER("max", TTY_LIMIT),
	ENTRY_FILE("nr", show_terminal_count),
	{0},
};

static const struct entry kernel_entries[] = {
	ENTRY_NAME("ostype", sysname),
	ENTRY_NAME("osrelease", release),
	ENTRY_NAME("version", version),
	ENTRY_NAME("arch", machine),
	ENTRY_NAME("hostname", nodename),
	ENTRY_NAME("domainname", domainname),
	ENTRY_NUMBER("pid_max", PID_LIMIT),
	ENTRY_FILE("ns_last_pid", show_last_pid),
	ENTRY_FILE("threads-max", show_task_limit),
	ENTRY_NUMBER("cap_last_cap", CAPABILITY_LAST),
	ENTRY_NUMBER("ngroups_max", NGROUPS_MAX),
	ENTRY_NUMBER("overflowuid", OVERFLOW_ID),
	ENTRY_NUMBER("overflowgid", OVERFLOW_ID),
	ENTRY_NUMBER("randomize_va_space", 2),
	ENTRY_NUMBER("tainted", 0),
	ENTRY_TEXT("core_pattern", "core\n"),
	ENTRY_NUMBER("core_uses_pid", 0),
	ENTRY_NUMBER("msgmax", IPC_MSGMAX),
	ENTRY_NUMBER("msgmnb", IPC_MSGMNB),
	ENTRY_NUMBER("msgmni", IPC_MSGMNI),
	ENTRY_FILE("sem", show_semaphore_limits),
	ENTRY_NUMBER("shmall", IPC_SHMALL),
	ENTRY_NUMBER("shmmax", IPC_SHMMAX),
	ENTRY_NUMBER("shmmni", IPC_SHMMNI),
	ENTRY_FOLDER("random", random_entries),
	ENTRY_FOLDER("pty", pty_entries),
	{0},
};

static const struct entry epoll_entries[] = {
	ENTRY_NUMBER("max_user_watches", EPOLL_MAX_WATCHES),
	{0},
};

static const struct entry inotify_entries[] = {
	ENTRY_NUMBER("max_queued_events", INOTIFY_MAX_QUEUED_EVENTS),
	ENTRY_NUMBER("max_user_instances", INOTIFY_MAX_INSTANCES),
	ENTRY_NUMBER("max_user_watches", INOTIFY_MAX_WATCHES),
	{0},
};

static const struct entry mqueue_entries[] = {
	ENTRY_NUMBER("queues_max", MQUEUE_QUEUES_MAX),
	ENTRY_NUMBER("msg_max", MQUEUE_MSG_MAX),
	ENTRY_NUMBER("msgsize_max", MQUEUE_MSGSIZE_MAX),
	{0},
};

static int show_aio_events(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "%zu\n", aio_reserved_events());
	return 0;
}

static const struct entry fs_entries[] = {
	ENTRY_FILE("aio-nr", show_aio_events),
	ENTRY_NUMBER("aio-max-nr", AIO_MAX_EVENTS),
	ENTRY_NUMBER("nr_open", FD_MAX),
	ENTRY_NUMBER("file-max", INT64_MAX),
	ENTRY_NUMBER("pipe-max-size", PIPE_MAX_CAPACITY),
	ENTRY_NUMBER("pipe-user-pages-hard", 0),
	ENTRY_NUMBER("pipe-user-pages-soft", 0),
	ENTRY_NUMBER("suid_dumpable", 0),
	ENTRY_FOLDER("epoll", epoll_entries),
	ENTRY_FOLDER("inotify", inotify_entries),
	ENTRY_FOLDER("mqueue", mqueue_entries),
	{0},
};

static int show_port_range(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "%d\t%d\n", FIRST_FREE_PORT, FIRST_FREE_PORT + FREE_PORTS - 1);
	return 0;
}

static const struct entry core_entries[] = {
	ENTRY_NUMBER("somaxconn", BACKLOG_LIMIT),     ENTRY_NUMBER("rmem_default", BUFFER_DEFAULT),
	ENTRY_NUMBER("wmem_default", BUFFER_DEFAULT), ENTRY_NUMBER("rmem_max", BUFFER_LARGEST),
	ENTRY_NUMBER("wmem_max", BUFFER_LARGEST),     {0},
};

static const struct entry ipv4_entries[] = {
	ENTRY_FILE("ip_local_port_range", show_port_range),
	ENTRY_NUMBER("ip_forward", 0),
	{0},
};

static const struct entry ipv6_entries[] = {
	ENTRY_NUMBER("bindv6only", 0),
	{0},
};

static const struct entry net_entries[] = {
	ENTRY_FOLDER("core", core_entries),
	ENTRY_FOLDER("ipv4", ipv4_entries),
	ENTRY_FOLDER("ipv6", ipv6_entries),
	{0},
};

static const struct entry vm_entries[] = {
	ENTRY_NUMBER("max_map_count", MM_MAX_AREAS),
	ENTRY_NUMBER("mmap_min_addr", MM_MIN_ADDRESS),
	ENTRY_NUMBER("min_free_kbytes", 0),
	ENTRY_NUMBER("overcommit_memory", 0),
	ENTRY_NUMBER("overcommit_ratio", 100),
	ENTRY_NUMBER("swappiness", 0),
	{0},
};

const struct entry proc_sysctl_entries[] = {
	ENTRY_FOLDER("fs", fs_entries),
	ENTRY_FOLDER("kernel", kernel_entries),
	ENTRY_FOLDER("net", net_entries),
	ENTRY_FOLDER("vm", vm_entries),
	{0},
};
