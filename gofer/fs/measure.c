// What a stub has used. The Sentry may not name a host process, so the gofer looks, at the sandbox's own
// only.
#include "gofer/fs/measure.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/fs/requests.h"
#include "platform/platform.h"

// The low bits of the id of a process's CPU clock. The first two count ticks, and the last is exact.
enum cpu_clock {
	CPU_CLOCK_TICKS = 0,
	CPU_CLOCK_USER_TICKS = 1,
	CPU_CLOCK_EXACT = 2,
};

#define STATUS_SIZE (8 * KIB)
// Counted from the field after the command's name in /proc/PID/stat.
#define FIELDS_BEFORE_FAULTS 7

static nanos read_cpu_clock(pid_t pid, enum cpu_clock clock)
{
	return clock_read((clockid_t)(~(unsigned)pid << 3 | clock));
}

// As Linux does, this splits the exact total in the proportion of the ticks.
static void measure_time(pid_t pid, struct usage *usage)
{
	nanos total = read_cpu_clock(pid, CPU_CLOCK_EXACT);
	nanos user_ticks = read_cpu_clock(pid, CPU_CLOCK_USER_TICKS);
	nanos ticks = read_cpu_clock(pid, CPU_CLOCK_TICKS);
	usage->user = user_ticks < ticks ? (nanos)((__int128)total * user_ticks / ticks) : total;
	usage->system = total - usage->user;
}

// Leaves the text empty on failure.
static void read_process_file(pid_t pid, const char *name, char text[STATUS_SIZE])
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	SCOPED_FD int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	text[fd < 0 ? 0 : max_i64(0, read(fd, text, STATUS_SIZE - 1))] = '\0';
}

static uint64_t status_bytes(const char *status, const char *label)
{
	const char *line = strstr(status, label);
	return line ? strtoull(line + strlen(label), NULL, 10) * KIB : 0;
}

static void measure_memory(pid_t pid, struct usage *usage)
{
	char text[STATUS_SIZE];
	read_process_file(pid, "status", text);
	usage->resident_bytes = status_bytes(text, "\nVmRSS:");
	usage->peak_resident_bytes = status_bytes(text, "\nVmHWM:");

	read_process_file(pid, "stat", text);
	char *field = strrchr(text, ')');
	for (int i = 0; field && i <= FIELDS_BEFORE_FAULTS; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return;
	usage->minor_faults = strtoull(field, &field, 10);
	strtoull(field, &field, 10); // those of its children
	usage->major_faults = strtoull(field, NULL, 10);
}

static bool is_in_sandbox(pid_t group, pid_t pid)
{
	return pid > 0 && group > 0 && getpgid(pid) == group;
}

static int measure(pid_t group, struct wire_request *request)
{
	pid_t pid = (pid_t)cursor_u32(&request->body);
	bool detail = cursor_u8(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;
	if (!is_in_sandbox(group, pid))
		return -ESRCH;

	struct usage usage = {0};
	measure_time(pid, &usage);
	if (detail)
		measure_memory(pid, &usage);
	// The number may have passed to another process meanwhile.
	if (!is_in_sandbox(group, pid))
		return -ESRCH;
	buffer_add(&request->reply, &usage, sizeof usage);
	return 0;
}

int serve_measure(struct fs_gofer *gofer, struct wire_request *request)
{
	return measure(gofer->sentry_group, request);
}

static int serve_only_measuring(void *group, struct wire_request *request)
{
	return request->operation == FS_MEASURE ? measure(*(pid_t *)group, request) : -ENOSYS;
}

int fs_measure_serve(int fd, pid_t sentry_group)
{
	static pid_t group; // other channels may outlast this call
	group = sentry_group;
	return wire_serve(fd, WIRE_SOCKET, serve_only_measuring, &group);
}
