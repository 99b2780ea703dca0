// Who is in the sandbox, and their CPU time. Linux has no list of a group's processes, so each new pid is
// asked for its group; all of /proc is read only now and then, in case the pids have wrapped around. No
// filter allows setpgid or setsid, so none can leave.
#include "run/limits/census.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "run/limits/kernel_text.h"

#define FULL_SCAN_INTERVAL (2 * SECOND)
#define MAX_PIDS_TO_PROBE 8192
// Counted from the command's name in /proc/PID/stat.
#define FIELDS_BEFORE_CHILDREN_TIMES 13
#define CPU_CLOCK_EXACT 2

clockid_t process_cpu_clock(pid_t pid)
{
	return (clockid_t)(~(unsigned)pid << 3 | CPU_CLOCK_EXACT);
}

static int add_member(struct census *census, pid_t pid, bool is_stub)
{
	uint64_t hash = hash_u64((uint64_t)pid);
	hash_for_each_match(known, &census->members, hash, struct member, node) {
		if (known->pid == pid)
			return 0;
	}
	struct member *member = mem_alloc(sizeof *member);
	if (!member)
		return -ENOMEM;
	*member = (struct member){.pid = pid, .is_stub = is_stub};
	hash_insert(&census->members, &member->node, hash);
	return 0;
}

int census_add_helper(struct census *census, pid_t pid)
{
	if (!census->sentry) {
		census->sentry = census->probed_up_to = census->last_pid = pid;
		census->scanned_at = clock_now();
	}
	return add_member(census, pid, false);
}

static void remove_member(struct census *census, struct member *member)
{
	address_space_leave(census, member);
	hash_remove(&census->members, &member->node);
	mem_free(member);
}

// The Sentry is not reaped while we look, so its number names no other group. One for which there is no
// memory is found again by the next full scan.
static void probe(struct census *census, pid_t pid)
{
	if (pid > 0 && getpgid(pid) == census->sentry)
		add_member(census, pid, true);
}

static void scan_all(struct census *census)
{
	DIR *processes = opendir("/proc");
	if (!processes)
		return;
	for (const struct dirent *entry; (entry = readdir(processes));)
		probe(census, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(processes);
	census->scanned_at = clock_now();
}

// getpgid also answers for the id of a thread, which must not be counted beside its process.
static bool is_process(pid_t pid)
{
	return clock_getres(process_cpu_clock(pid), NULL) == 0;
}

// 0 if the host does not say.
static pid_t last_pid_given(void)
{
	struct kernel_text load;
	kernel_text_read(AT_FDCWD, "/proc/loadavg", &load);
	const char *last_word = strrchr(load.text, ' ');
	return last_word ? (pid_t)strtol(last_word, NULL, 10) : 0;
}

// A pid is given out before its process can be found, so each one is tried in two rounds.
static void find_newcomers(struct census *census)
{
	pid_t last = last_pid_given();
	if (last < census->last_pid || last < census->probed_up_to || last == 0 ||
	    last - census->probed_up_to > MAX_PIDS_TO_PROBE ||
	    clock_now() - census->scanned_at > FULL_SCAN_INTERVAL)
		scan_all(census);
	else
		for (pid_t pid = census->probed_up_to + 1; pid <= last; pid++)
			probe(census, pid);
	census->probed_up_to = census->last_pid;
	census->last_pid = last;
}

static nanos time_of_reaped_stubs(const struct census *census)
{
	struct kernel_text stat;
	kernel_text_read(AT_FDCWD, process_path(census->sentry, "stat").text, &stat);
	char *field = strrchr(stat.text, ')');
	for (int i = 0; field && i <= FIELDS_BEFORE_CHILDREN_TIMES; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	nanos user = strtoll(field, &field, 10);
	return (user + strtoll(field, NULL, 10)) * (SECOND / sysconf(_SC_CLK_TCK));
}

void census_update(struct census *census)
{
	find_newcomers(census);
	// Read first, so that a stub which is reaped meanwhile is not counted twice.
	nanos reaped = time_of_reaped_stubs(census), living = 0;
	census_for_each(member, census)
	{
		nanos used = clock_read(process_cpu_clock(member->pid));
		if (member->is_stub && (getpgid(member->pid) != census->sentry || used < member->cpu_time ||
					(!used && !is_process(member->pid)))) {
			census->departed_cpu_time += member->cpu_time;
			remove_member(census, member);
			continue;
		}
		member->cpu_time = max_i64(member->cpu_time, used);
		living += member->cpu_time;
	}
	// A Sentry that ignored SIGCHLD would be credited with nothing, so what we saw ourselves counts too.
	census->cpu_time = max_i64(census->cpu_time, living + max_i64(reaped, census->departed_cpu_time));
}

bool census_has_run(const struct census *census)
{
	census_for_each(member, census)
	{
		if (clock_read(process_cpu_clock(member->pid)) != member->cpu_time)
			return true;
	}
	return false;
}

void census_free(struct census *census)
{
	census_for_each(member, census) remove_member(census, member);
	hash_free(&census->members);
	hash_free(&census->spaces);
}
