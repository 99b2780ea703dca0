// The files that describe the machine. It seems to run nothing but the sandbox.
#include "sentry/task/machine.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "sentry/fs/proc/tables.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/ipc/report.h"
#include "sentry/task/usage.h"
#include "sentry/vfs/lock.h"

// What every process has used, past and present. Its resident bytes are the sum over those that run.
static int measure_all(bool detail, struct accounting *total)
{
	size_t count = 0;
	for (struct process *process = process_next(NULL); process; process = process_next(process))
		count++;
	SCOPED_MEM struct process **processes = mem_alloc_array(count + 1, sizeof(struct process *));
	if (!processes)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		processes[i] = process_get(process_next(i ? processes[i - 1] : NULL));

	uint64_t resident = 0;
	*total = (struct accounting){0};
	for (size_t i = 0; i < count; i++) {
		struct accounting own = process_usage(processes[i], detail);
		accounting_add(total, &own);
		accounting_add(total, &processes[i]->reaped_children);
		resident += processes[i]->zombie ? 0 : own.usage.resident_bytes;
		process_put(processes[i]);
	}
	total->usage.resident_bytes = resident;
	return 0;
}

static size_t running_tasks(void)
{
	size_t count = 0;
	for (struct process *process = process_next(NULL); process; process = process_next(process))
		list_for_each(thread, &process->threads, struct task, thread_link)
			count += thread->state == TASK_RUNNING;
	return count;
}

static nanos idle_time(nanos uptime, const struct accounting *used)
{
	return max_i64(uptime * machine()->cpu_count - accounting_cpu_time(*used), 0);
}

static void add_cpu_times(struct buffer *out, const struct accounting *used, nanos idle, long share)
{
	buffer_printf(out, " %ld 0 %ld %ld 0 0 0 0 0 0\n", clock_ticks(used->usage.user / share),
		      clock_ticks(used->usage.system / share), clock_ticks(idle / share));
}

static int show_stat(const struct query *query, struct buffer *out)
{
	struct accounting used;
	int error = measure_all(false, &used);
	if (error)
		return error;
	nanos uptime = clock_read(CLOCK_BOOTTIME), idle = idle_time(uptime, &used);
	buffer_add_text(out, "cpu ");
	add_cpu_times(out, &used, idle, 1);
	for (unsigned cpu = 0; cpu < machine()->cpu_count; cpu++) {
		buffer_printf(out, "cpu%u", cpu);
		add_cpu_times(out, &used, idle, machine()->cpu_count);
	}
	buffer_printf(out,
		      "intr 0\nctxt %" PRIu64 "\nbtime %" PRId64 "\nprocesses %" PRIu64
		      "\nprocs_running %zu\nprocs_blocked 0\nsoftirq 0\n",
		      used.sleeps, (clock_read(CLOCK_REALTIME) - uptime) / SECOND, task_statistics()->forks,
		      running_tasks());
	return 0;
}

static int show_uptime(const struct query *query, struct buffer *out)
{
	struct accounting used;
	int error = measure_all(false, &used);
	if (error)
		return error;
	nanos uptime = clock_read(CLOCK_BOOTTIME);
	long up = clock_ticks(uptime), idle = clock_ticks(idle_time(uptime, &used));
	buffer_printf(out, "%ld.%02ld %ld.%02ld\n", up / 100, up % 100, idle / 100, idle % 100);
	return 0;
}

// Averages would need a periodic timer, which an idle sandbox must not have.
static int show_load(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "0.00 0.00 0.00 %zu/%zu %d\n", running_tasks(), task_statistics()->tasks,
		      task_statistics()->last_pid);
	return 0;
}

static uint64_t free_bytes(const struct accounting *used)
{
	uint64_t total = machine()->memory_bytes;
	return total -
	       min_size(total, used->usage.resident_bytes + max_size(mem_in_use(), tmpfs_bytes_used()));
}

static int show_memory(const struct query *query, struct buffer *out)
{
	struct accounting used;
	int error = measure_all(true, &used);
	if (error)
		return error;
	uint64_t resident = used.usage.resident_bytes, scratch = tmpfs_bytes_used();
	const struct {
		const char *name;
		uint64_t bytes;
	} sizes[] = {
		{"MemTotal:", machine()->memory_bytes},
		{"MemFree:", free_bytes(&used)},
		{"MemAvailable:", free_bytes(&used)},
		{"Buffers:", 0},
		{"Cached:", scratch},
		{"SwapCached:", 0},
		{"Active:", resident + scratch},
		{"Inactive:", 0},
		{"Active(anon):", resident + scratch},
		{"Inactive(anon):", 0},
		{"Active(file):", 0},
		{"Inactive(file):", 0},
		{"Unevictable:", 0},
		{"Mlocked:", 0},
		{"SwapTotal:", 0},
		{"SwapFree:", 0},
		{"Dirty:", 0},
		{"Writeback:", 0},
		{"AnonPages:", resident},
		{"Mapped:", 0},
		{"Shmem:", scratch},
		{"Slab:", 0},
		{"SReclaimable:", 0},
		{"SUnreclaim:", 0},
		{"CommitLimit:", machine()->memory_bytes},
		{"Committed_AS:", resident + scratch},
	};
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		buffer_printf(out, "%-16s%8" PRIu64 " kB\n", sizes[i].name, sizes[i].bytes / KIB);
	return 0;
}

static int show_paging(const struct query *query, struct buffer *out)
{
	struct accounting used;
	int error = measure_all(true, &used);
	if (error)
		return error;
	buffer_printf(out,
		      "nr_free_pages %" PRIu64 "\npgpgin 0\npgpgout 0\npswpin 0\npswpout 0\npgfault %" PRIu64
		      "\npgmajfault %" PRIu64 "\n",
		      free_bytes(&used) / GUEST_PAGE_SIZE, used.usage.minor_faults + used.usage.major_faults,
		      used.usage.major_faults);
	return 0;
}

static int show_version(const struct query *query, struct buffer *out)
{
	const struct utsname *names = &machine()->names;
	buffer_printf(out, "%s version %s (sentryrun) (cc) %s\n", names->sysname, names->release,
		      names->version);
	return 0;
}

struct report {
	void (*write)(struct buffer *out);
};

static int show_report(const struct query *query, struct buffer *out)
{
	((const struct report *)query->entry->data)->write(out);
	return 0;
}

#define ENTRY_REPORT(called, function) \
	{ \
		.name = (called), .mode = S_IFREG | 0444, .show = show_report, \
		.data = &(const struct report) \
		{ \
			function \
		} \
	}

static const struct entry ipc_entries[] = {
	ENTRY_REPORT("msg", msg_report),
	ENTRY_REPORT("sem", sem_report),
	ENTRY_REPORT("shm", shm_report),
	{0},
};

static int show_locks(const struct query *query, struct buffer *out)
{
	locks_report(out);
	return 0;
}

const struct entry proc_machine_entries[] = {
	ENTRY_FILE("cpuinfo", proc_show_cpuinfo),
	ENTRY_FILE("meminfo", show_memory),
	ENTRY_FILE("vmstat", show_paging),
	ENTRY_FILE("stat", show_stat),
	ENTRY_FILE("uptime", show_uptime),
	ENTRY_FILE("loadavg", show_load),
	ENTRY_FILE("locks", show_locks),
	ENTRY_FILE("version", show_version),
	ENTRY_FILE("config.gz", proc_show_config),
	ENTRY_FILE("filesystems", proc_show_filesystems),
	ENTRY_FOLDER("sysvipc", ipc_entries),
	ENTRY_TEXT("cmdline", "\n"),
	ENTRY_TEXT("devices",
		   "Character devices:\n  1 mem\n  5 /dev/tty\n  5 /dev/ptmx\n136 pts\n\nBlock devices:\n"),
	ENTRY_TEXT("diskstats", ""),
	ENTRY_TEXT("partitions", "major minor  #blocks  name\n\n"),
	ENTRY_TEXT("swaps", "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"),
	{0},
};
