#include "sentry/time/signal_timer.h"

#include <errno.h>
#include <limits.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/time/timers.h"

// In the whole sandbox.
#define POSIX_TIMER_LIMIT 65536
// A periodic timer whose signal is thrown away fires no more often than this.
#define UNHEARD_PAUSE (10 * MILLISECOND)

struct signal_timer {
	struct timer timer;
	struct queued_signal signal;
	struct process *process;
	struct task *thread; // a reference; NULL to signal the whole process
	int overrun;
	struct hash_node by_id;
};

struct process_timers {
	struct process *process;
	struct signal_timer interval[ITIMER_PROF + 1];
	struct timer cpu_limit;
	struct hash_table posix;
	int next_id;
};

static size_t posix_timer_count;

static void send_signal(struct timer *fired)
{
	struct signal_timer *timer = container_of(fired, struct signal_timer, timer);
	if (signal_send_queued(timer->process, timer->thread, &timer->signal) == SIGNAL_DROPPED)
		timer_forward(fired, UNHEARD_PAUSE);
}

static void signal_taken(struct queued_signal *signal, siginfo_t *delivered)
{
	struct signal_timer *timer = container_of(signal, struct signal_timer, signal);
	// An interval timer may have been set anew while its signal waited.
	if (!timer->timer.fired)
		return;
	uint64_t expiries = timer_forward(&timer->timer, delivered ? 0 : UNHEARD_PAUSE);
	if (delivered && signal->info.si_code == SI_TIMER)
		delivered->si_overrun = timer->overrun = (int)min_size(expiries - 1, INT_MAX);
}

static void signal_timer_init(struct signal_timer *timer, struct process *process, struct clock clock,
			      int signal)
{
	timer->process = process;
	timer->timer.clock = clock;
	timer->timer.fire = send_signal;
	timer->signal.info = signal_from_kernel(signal);
	timer->signal.taken = signal_taken;
}

static void signal_timer_destroy(struct signal_timer *timer)
{
	signal_cancel_queued(&timer->signal);
	timer_destroy(&timer->timer);
	task_put(timer->thread);
}

// Past the soft limit a process gets SIGXCPU once a second, and at the hard limit it is killed.
static void enforce_cpu_limit(struct timer *timer)
{
	struct process *process = container_of(timer, struct process_timers, cpu_limit)->process;
	struct rlimit *limit = &process->limits[RLIMIT_CPU];
	if ((rlim_t)(timer->last_sample / SECOND) >= limit->rlim_max) {
		process_kill(process, SIGKILL);
		return;
	}
	siginfo_t info = signal_from_kernel(SIGXCPU);
	signal_send_process(process, &info);
	limit->rlim_cur++;
	timers_follow_cpu_limit(process);
}

// NULL if there is no memory.
static struct process_timers *timers_of(struct process *process)
{
	if (process->timers)
		return process->timers;
	struct process_timers *timers = mem_alloc(sizeof(*timers));
	if (!timers)
		return NULL;
	timers->process = process;
	signal_timer_init(&timers->interval[ITIMER_REAL], process, (struct clock){.host = CLOCK_MONOTONIC},
			  SIGALRM);
	signal_timer_init(&timers->interval[ITIMER_VIRTUAL], process, clock_of_process(process, true),
			  SIGVTALRM);
	signal_timer_init(&timers->interval[ITIMER_PROF], process, clock_of_process(process, false), SIGPROF);
	timers->cpu_limit.clock = clock_of_process(process, false);
	timers->cpu_limit.fire = enforce_cpu_limit;
	process->timers = timers;
	return timers;
}

void timers_follow_cpu_limit(struct process *process)
{
	rlim_t seconds = process->limits[RLIMIT_CPU].rlim_cur;
	bool limited = seconds < NEVER / SECOND;
	if (process->zombie || (!limited && !process->timers))
		return;
	struct process_timers *timers = timers_of(process);
	if (!timers) {
		process_kill(process, SIGKILL); // rather than let it run without its limit
		return;
	}
	struct timer_setting setting = {limited ? max_i64((nanos)seconds * SECOND, 1) : 0, 0};
	timer_set(&timers->cpu_limit, setting, true, timers->cpu_limit.last_sample);
}

int interval_timer_exchange(struct process *process, int which, const struct timer_setting *setting,
			    struct timer_setting *old)
{
	if (which < ITIMER_REAL || which > ITIMER_PROF)
		return -EINVAL;
	struct process_timers *timers = timers_of(process);
	if (!timers)
		return -ENOMEM;
	struct timer *timer = &timers->interval[which].timer;
	nanos now = clock_sample(&timer->clock);
	*old = timer_get(timer, now);
	if (!setting)
		return 0;
	bool cancels = which == ITIMER_REAL && !setting->value;
	timer_set(timer, cancels ? (struct timer_setting){0} : *setting, false, now);
	return 0;
}

static struct signal_timer *find_posix_timer(const struct process *process, int id)
{
	if (!process->timers)
		return NULL;
	hash_for_each_match(timer, &process->timers->posix, hash_u64(id), struct signal_timer, by_id)
		if (timer->signal.info.si_timerid == id)
			return timer;
	return NULL;
}

static int check_event(const struct process *process, const struct sigevent *event, struct task **thread)
{
	switch (event->sigev_notify) {
	case SIGEV_NONE:
		return 0;
	case SIGEV_THREAD_ID:
		*thread = task_find(event->_sigev_un._tid);
		if (!*thread || (*thread)->process != process)
			return -EINVAL;
		FALLTHROUGH;
	case SIGEV_SIGNAL:
	case SIGEV_THREAD:
		return signal_is_valid(event->sigev_signo) ? 0 : -EINVAL;
	default:
		return -EINVAL;
	}
}

static int unused_id(struct process_timers *timers)
{
	int id;
	do {
		id = timers->next_id;
		timers->next_id = id == INT_MAX ? 0 : id + 1;
	} while (find_posix_timer(timers->process, id));
	return id;
}

int posix_timer_create(struct process *process, const struct clock *clock, const struct sigevent *event)
{
	if (!clock_has_timers(clock))
		return -EOPNOTSUPP;
	struct task *thread = NULL;
	int error = event ? check_event(process, event, &thread) : 0;
	if (error)
		return error;
	struct process_timers *timers = timers_of(process);
	if (!timers || posix_timer_count == POSIX_TIMER_LIMIT ||
	    timers->posix.count >= process->limits[RLIMIT_SIGPENDING].rlim_cur)
		return -EAGAIN;
	struct signal_timer *timer = mem_alloc(sizeof(*timer));
	if (!timer)
		return -EAGAIN;

	int id = unused_id(timers);
	signal_timer_init(timer, process, clock_copy(clock), event ? event->sigev_signo : SIGALRM);
	timer->signal.info.si_code = SI_TIMER;
	timer->signal.info.si_timerid = id;
	if (event)
		timer->signal.info.si_value = event->sigev_value;
	else
		timer->signal.info.si_value.sival_int = id;
	if (event && event->sigev_notify == SIGEV_NONE)
		timer->timer.fire = NULL;
	timer->thread = thread ? task_get(thread) : NULL;
	hash_insert(&timers->posix, &timer->by_id, hash_u64(id));
	posix_timer_count++;
	return id;
}

int posix_timer_exchange(struct process *process, int id, const struct timer_setting *setting, bool absolute,
			 struct timer_setting *old)
{
	struct signal_timer *timer = find_posix_timer(process, id);
	if (!timer)
		return -EINVAL;
	SCOPED_CLOCK struct clock clock = clock_copy(&timer->timer.clock);
	nanos now = clock_sample(&clock);
	timer = find_posix_timer(process, id); // another thread may have deleted it meanwhile
	if (!timer)
		return -EINVAL;

	*old = timer_get(&timer->timer, now);
	if (!setting)
		return 0;
	if (clock_has_ended(&clock))
		return -ESRCH;
	signal_cancel_queued(&timer->signal);
	timer->overrun = 0;
	timer_set(&timer->timer, setting->value ? *setting : (struct timer_setting){0}, absolute, now);
	return 0;
}

int posix_timer_overrun(struct process *process, int id)
{
	struct signal_timer *timer = find_posix_timer(process, id);
	return timer ? timer->overrun : -EINVAL;
}

static void free_posix_timer(struct signal_timer *timer)
{
	hash_remove(&timer->process->timers->posix, &timer->by_id);
	posix_timer_count--;
	signal_timer_destroy(timer);
	mem_free(timer);
}

int posix_timer_delete(struct process *process, int id)
{
	struct signal_timer *timer = find_posix_timer(process, id);
	if (!timer)
		return -EINVAL;
	free_posix_timer(timer);
	return 0;
}

void timers_exec(struct process *process)
{
	if (!process->timers)
		return;
	hash_for_each_safe(timer, &process->timers->posix, struct signal_timer, by_id)
		free_posix_timer(timer);
}

void timers_exit(struct process *process)
{
	if (!process->timers)
		return;
	timers_exec(process);
	SCOPED_MEM struct process_timers *timers = TAKE(process->timers);
	hash_free(&timers->posix);
	timer_destroy(&timers->cpu_limit);
	for (size_t which = 0; which < ARRAY_SIZE(timers->interval); which++)
		signal_timer_destroy(&timers->interval[which]);
}
