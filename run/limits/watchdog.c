#include "run/limits/watchdog.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "run/limits/cgroup.h"
#include "run/limits/host_size.h"
#include "run/limits/tripwire.h"

#define SHORTEST_INTERVAL (5 * MILLISECOND)
#define LONGEST_INTERVAL SECOND
// A sandbox is idle once it has used no CPU at all for this long.
#define QUIET_TIME (100 * MILLISECOND)
// For a process that dodges the host's ticks, and with them the tripwire.
#define IDLE_INTERVAL (10 * SECOND)
#define PEAK_INTERVAL (50 * MILLISECOND)
// Measuring only for the result's sake may take one part in this many of a core.
#define PEAK_THRIFT 50
#define PACING_INTERVAL (20 * MILLISECOND)
// More than one core can fill, even with huge pages.
#define BYTES_PER_CPU_NANOSECOND 16

struct watchdog {
	const struct limits *limits;
	struct cgroup cgroup;
	struct census census;
	int events, timer, tripped;
	unsigned host_cores;
	nanos started_at, deadline;
	nanos children_time_before;
	nanos free_cpu_time; // used before it began

	nanos sampled_at, busy_at, next_sample;
	nanos own_time_before_sample;
	bool is_idle;
	struct tripwire tripwire;

	nanos memory_safe_until; // in CPU time: the limit cannot be reached before
	nanos memory_rests_until, next_peak;
	uint64_t peak_memory;

	bool paces, is_frozen;
	nanos credit; // the CPU time that it may still use without a pause
};

static uint64_t limit_of(const struct watchdog *watchdog, enum limit limit)
{
	return watchdog->limits->value[limit];
}

static nanos time_limit(const struct watchdog *watchdog, enum limit limit)
{
	return nanos_add((nanos)min_size(limit_of(watchdog, limit), NEVER),
			 limit == LIMIT_CPU_TIME ? watchdog->free_cpu_time : 0);
}

static nanos children_time(struct rusage *used)
{
	getrusage(RUSAGE_CHILDREN, used);
	return (used->ru_utime.tv_sec + used->ru_stime.tv_sec) * SECOND +
	       (used->ru_utime.tv_usec + used->ru_stime.tv_usec) * MICROSECOND;
}

static void set_timer(const struct watchdog *watchdog)
{
	nanos when = min_i64(watchdog->deadline, watchdog->next_sample);
	struct itimerspec setting = {.it_value = nanos_to_timespec(when == NEVER ? 0 : when)};
	timerfd_settime(watchdog->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

static nanos next_sample(const struct watchdog *watchdog, nanos now)
{
	if (watchdog->is_idle)
		return now + IDLE_INTERVAL;
	if (watchdog->is_frozen)
		return now + 1 + -watchdog->credit * ONE_CORE / (nanos)limit_of(watchdog, LIMIT_CPUS);
	nanos used = watchdog->census.cpu_time;
	nanos for_time = (time_limit(watchdog, LIMIT_CPU_TIME) - used) / watchdog->host_cores;
	nanos for_memory = max_i64((watchdog->memory_safe_until - used) / watchdog->host_cores,
				   watchdog->memory_rests_until - now);
	// Early looks let a sandbox that starts and then waits be found idle soon.
	nanos interval = min_i64(max_i64((now - watchdog->started_at) / 2, QUIET_TIME), LONGEST_INTERVAL);
	interval = min_i64(min_i64(interval, watchdog->next_peak - now), min_i64(for_time, for_memory));
	if (watchdog->paces)
		interval = min_i64(interval, PACING_INTERVAL);
	return now + max_i64(interval, SHORTEST_INTERVAL);
}

static void note_headroom(struct watchdog *watchdog, uint64_t used)
{
	uint64_t headroom = limit_of(watchdog, LIMIT_MEMORY) - used;
	watchdog->memory_safe_until =
		watchdog->census.cpu_time + (nanos)(headroom / BYTES_PER_CPU_NANOSECOND);
}

static int open_descriptors(struct watchdog *watchdog)
{
	struct epoll_event readable = {.events = EPOLLIN};
	watchdog->events = epoll_create1(EPOLL_CLOEXEC);
	watchdog->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	watchdog->tripped = tripwire_open();
	if (watchdog->events < 0 || watchdog->timer < 0 || watchdog->tripped < 0 ||
	    epoll_ctl(watchdog->events, EPOLL_CTL_ADD, watchdog->timer, &readable) < 0)
		return host_error();
	return (int)host_result(epoll_ctl(watchdog->events, EPOLL_CTL_ADD, watchdog->tripped, &readable));
}

int watchdog_create(const struct limits *limits, const char *cgroup, bool measures_peak,
		    struct watchdog **out, struct failure *failure)
{
	struct watchdog *watchdog = mem_alloc(sizeof *watchdog);
	if (!watchdog)
		return out_of_memory(failure);
	int error = open_descriptors(watchdog);
	if (error < 0)
		failure_set(failure, "cannot watch the limits: %s", strerror(-error));
	else
		error = cgroup_create(&watchdog->cgroup, cgroup, limits, failure);
	if (error < 0) {
		watchdog_free(watchdog);
		return error;
	}
	nanos now = clock_now();
	watchdog->limits = limits;
	watchdog->host_cores = host_core_count();
	watchdog->started_at = watchdog->sampled_at = watchdog->busy_at = now;
	watchdog->deadline = nanos_add(now, time_limit(watchdog, LIMIT_TIMEOUT));
	watchdog->children_time_before = children_time(&(struct rusage){0});
	watchdog->next_peak = measures_peak ? now + PEAK_INTERVAL : NEVER;
	watchdog->paces = limit_of(watchdog, LIMIT_CPUS) < (uint64_t)watchdog->host_cores * ONE_CORE &&
			  !watchdog->cgroup.holds_cpus;
	note_headroom(watchdog, 0);
	watchdog->next_sample = next_sample(watchdog, now);
	set_timer(watchdog);
	*out = watchdog;
	return 0;
}

int watchdog_admit(struct watchdog *watchdog, pid_t pid)
{
	int error = census_add_helper(&watchdog->census, pid);
	return error < 0 ? error : cgroup_admit(&watchdog->cgroup, pid);
}

void watchdog_postpone(struct watchdog *watchdog)
{
	watchdog->deadline = watchdog->next_sample = NEVER;
	set_timer(watchdog);
}

void watchdog_begin(struct watchdog *watchdog)
{
	nanos now = clock_now();
	census_update(&watchdog->census);
	watchdog->free_cpu_time = watchdog->census.cpu_time;
	watchdog->deadline = nanos_add(now, time_limit(watchdog, LIMIT_TIMEOUT));
	watchdog->sampled_at = watchdog->busy_at = watchdog->next_sample = now;
	set_timer(watchdog);
}

int watchdog_descriptor(const struct watchdog *watchdog)
{
	return watchdog->events;
}

// Gives whether the limit is exceeded. Measuring rests for as long as it took, so that the supervisor stays
// responsive beside a sandbox of thousands of processes.
static bool check_memory(struct watchdog *watchdog, nanos now)
{
	uint64_t limit = limit_of(watchdog, LIMIT_MEMORY);
	bool for_peak = now >= watchdog->next_peak;
	if (now < watchdog->memory_rests_until ||
	    (!for_peak && watchdog->census.cpu_time < watchdog->memory_safe_until))
		return false;
	uint64_t cheap_below = for_peak ? min_size(limit, watchdog->peak_memory) : limit;
	uint64_t used = census_memory(&watchdog->census, cheap_below, limit);
	nanos cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - watchdog->own_time_before_sample;
	watchdog->memory_rests_until = clock_now() + cost;
	if (for_peak)
		watchdog->next_peak = now + max_i64(PEAK_INTERVAL, cost * PEAK_THRIFT);
	if (for_peak || used > limit)
		watchdog->peak_memory = max_size(watchdog->peak_memory, used);
	note_headroom(watchdog, min_size(used, limit));
	return used > limit;
}

static void keep_pace(struct watchdog *watchdog, nanos elapsed, nanos used, struct verdict *verdict)
{
	nanos share = (nanos)limit_of(watchdog, LIMIT_CPUS);
	watchdog->credit = min_i64(watchdog->credit + elapsed / ONE_CORE * share - used,
				   PACING_INTERVAL / ONE_CORE * share);
	if (watchdog->credit < 0)
		verdict->pace = PACE_FREEZE;
	else if (watchdog->is_frozen)
		verdict->pace = PACE_THAW;
	watchdog->is_frozen = watchdog->credit < 0;
}

static void stop_idling(struct watchdog *watchdog, nanos now)
{
	tripwire_disarm(&watchdog->tripwire);
	watchdog->is_idle = false;
	watchdog->sampled_at = watchdog->busy_at = now;
}

static void sample(struct watchdog *watchdog, nanos now, struct verdict *verdict)
{
	nanos before = watchdog->census.cpu_time;
	watchdog->own_time_before_sample = clock_read(CLOCK_THREAD_CPUTIME_ID);
	census_update(&watchdog->census);
	nanos used = watchdog->census.cpu_time - before;
	if (used > 0 || watchdog->is_frozen)
		watchdog->busy_at = now;
	if (watchdog->census.cpu_time >= time_limit(watchdog, LIMIT_CPU_TIME))
		verdict->exceeded = LIMIT_CPU_TIME;
	else if (check_memory(watchdog, now))
		verdict->exceeded = LIMIT_MEMORY;
	if (watchdog->paces)
		keep_pace(watchdog, now - watchdog->sampled_at, used, verdict);
	watchdog->sampled_at = now;
	watchdog->is_idle = now - watchdog->busy_at >= QUIET_TIME &&
			    watchdog->census.cpu_time <= watchdog->memory_safe_until;
	if (watchdog->is_idle)
		tripwire_arm(&watchdog->tripwire, &watchdog->census);
}

struct verdict watchdog_poll(struct watchdog *watchdog)
{
	nanos now = clock_now();
	struct verdict verdict = {.exceeded = now >= watchdog->deadline ? LIMIT_TIMEOUT : LIMIT_COUNT};
	bool is_due = now >= watchdog->next_sample;
	if ((tripwire_was_tripped(watchdog->tripped) && watchdog->is_idle) ||
	    (is_due && watchdog->is_idle && census_has_run(&watchdog->census))) {
		stop_idling(watchdog, now);
		is_due = true;
	}
	if (is_due && verdict.exceeded == LIMIT_COUNT) {
		if (!watchdog->is_idle)
			sample(watchdog, now, &verdict);
		watchdog->next_sample = next_sample(watchdog, clock_now());
		set_timer(watchdog);
	}
	verdict.is_idle = watchdog->is_idle;
	return verdict;
}

void watchdog_rouse(struct watchdog *watchdog)
{
	if (!watchdog->is_idle)
		return;
	nanos now = clock_now();
	stop_idling(watchdog, now);
	watchdog->next_sample = next_sample(watchdog, now);
	set_timer(watchdog);
}

const char *watchdog_cgroup(const struct watchdog *watchdog)
{
	return watchdog->cgroup.path;
}

bool watchdog_host_ran_out_of_memory(const struct watchdog *watchdog)
{
	return cgroup_ran_out_of_memory(&watchdog->cgroup);
}

// A peak between two samples is at least that of the largest process.
struct consumption watchdog_total(const struct watchdog *watchdog)
{
	struct rusage used;
	nanos reaped = children_time(&used) - watchdog->children_time_before;
	return (struct consumption){clock_now() - watchdog->started_at,
				    max_i64(reaped, watchdog->census.cpu_time),
				    max_size(watchdog->peak_memory, (uint64_t)used.ru_maxrss * KIB)};
}

void watchdog_free(struct watchdog *watchdog)
{
	if (!watchdog)
		return;
	tripwire_disarm(&watchdog->tripwire);
	census_free(&watchdog->census);
	cgroup_remove(&watchdog->cgroup);
	host_close(&watchdog->events);
	host_close(&watchdog->timer);
	host_close(&watchdog->tripped);
	mem_free(watchdog);
}
