#include "sentry/task/usage.h"

#include "base/alloc.h"
#include "sentry/time/user_time.h"

static void traffic_add(struct traffic *total, struct traffic part)
{
	total->calls += part.calls;
	total->bytes += part.bytes;
}

void task_count_transfer(struct task *task, bool is_write, long result)
{
	traffic_add(is_write ? &task->past.written : &task->past.read,
		    (struct traffic){1, max_i64(result, 0)});
}

void accounting_add(struct accounting *total, const struct accounting *part)
{
	struct usage *sum = &total->usage;
	sum->user += part->usage.user;
	sum->system += part->usage.system;
	sum->minor_faults += part->usage.minor_faults;
	sum->major_faults += part->usage.major_faults;
	sum->resident_bytes = max_size(sum->resident_bytes, part->usage.resident_bytes);
	sum->peak_resident_bytes = max_size(sum->peak_resident_bytes, part->usage.peak_resident_bytes);
	total->sleeps += part->sleeps;
	traffic_add(&total->read, part->read);
	traffic_add(&total->written, part->written);
}

struct rusage accounting_to_rusage(const struct accounting *accounting)
{
	return (struct rusage){
		.ru_utime = nanos_to_timeval(accounting->usage.user),
		.ru_stime = nanos_to_timeval(accounting->usage.system),
		.ru_maxrss = (long)(accounting->usage.peak_resident_bytes / KIB),
		.ru_minflt = (long)accounting->usage.minor_faults,
		.ru_majflt = (long)accounting->usage.major_faults,
		.ru_nvcsw = (long)accounting->sleeps,
	};
}

// Brings task->measured up to date. Times never go back, even if the host has lost the stub.
static void measure(struct task *task, bool detail, bool by_itself)
{
	struct context *context = task->context;
	if (!context || task->exiting || (task->idle_since_measured && !detail))
		return;
	// A sleeper that runs meanwhile counts another sleep, or is no longer sleeping.
	bool was_asleep = task->state == TASK_SLEEPING;
	uint64_t sleeps = task->past.sleeps;
	struct usage usage = {0};
	if (by_itself)
		context_own_usage(context, &usage);
	else
		context_usage(context, detail, &usage);
	if (task->context != context || task->exiting)
		return;

	usage.user = max_i64(usage.user, task->measured.user);
	usage.system = max_i64(usage.system, task->measured.system);
	if (detail && usage.peak_resident_bytes)
		task->measured = usage;
	task->measured.user = usage.user;
	task->measured.system = usage.system;
	task->idle_since_measured = was_asleep && task->state == TASK_SLEEPING && task->past.sleeps == sleeps;
}

static struct accounting recorded(const struct task *task)
{
	struct accounting total = task->past;
	accounting_add(&total, &(struct accounting){.usage = task->measured});
	return total;
}

struct accounting task_usage(struct task *task, bool detail)
{
	measure(task, detail, false);
	return recorded(task);
}

void task_record_usage(struct task *task, bool detail)
{
	measure(task, detail, true);
	task->past = recorded(task);
	task->past.usage.resident_bytes = 0;
	task->measured = (struct usage){0};
}

struct accounting process_usage_recorded(const struct process *process)
{
	struct accounting total = process->past;
	list_for_each(thread, &process->threads, struct task, thread_link) {
		struct accounting part = recorded(thread);
		accounting_add(&total, &part);
	}
	return total;
}

struct accounting process_usage(struct process *process, bool detail)
{
	// Threads come and go while one is measured. Without memory for a list, the record has to do.
	SCOPED_MEM struct task **threads = mem_alloc_array(process->live_threads + 1, sizeof(struct task *));
	size_t count = 0;
	list_for_each(thread, &process->threads, struct task, thread_link) {
		if (threads && !thread->exiting)
			threads[count++] = task_get(thread);
	}
	for (size_t i = 0; i < count; i++) {
		measure(threads[i], detail, false);
		task_put(threads[i]);
	}
	return process_usage_recorded(process);
}
