// What stubs have used.
#include <sys/resource.h>
#include <sys/syscall.h>

#include "platform/host/backend.h"

// No stub has used this much, and sums of such figures do not overflow.
#define MAX_SECONDS (1LL << 28)
#define MAX_COUNT (1LL << 48)

static usage_meter *measure;

void platform_set_usage_meter(usage_meter *meter)
{
	measure = meter;
}

static int64_t bounded(int64_t value, int64_t most)
{
	return max_i64(0, min_i64(value, most));
}

static nanos bounded_time(struct timeval time)
{
	return bounded(time.tv_sec, MAX_SECONDS) * SECOND +
	       bounded(time.tv_usec, SECOND / MICROSECOND) * MICROSECOND;
}

struct usage usage_from_host(const struct rusage *used)
{
	return (struct usage){
		.user = bounded_time(used->ru_utime),
		.system = bounded_time(used->ru_stime),
		.peak_resident_bytes = (uint64_t)bounded(used->ru_maxrss, MAX_COUNT) * KIB,
		.minor_faults = (uint64_t)bounded(used->ru_minflt, MAX_COUNT),
		.major_faults = (uint64_t)bounded(used->ru_majflt, MAX_COUNT),
	};
}

// Answers may overtake each other, but time never runs backwards.
static void record(struct context *context, struct usage now, bool detail)
{
	now.user = max_i64(now.user, context->usage.user);
	now.system = max_i64(now.system, context->usage.system);
	if (detail)
		context->usage = now;
	context->usage.user = now.user;
	context->usage.system = now.system;
}

static struct usage since(struct usage now, const struct usage *birth)
{
	now.user = max_i64(now.user - birth->user, 0);
	now.system = max_i64(now.system - birth->system, 0);
	now.minor_faults -= min_size(birth->minor_faults, now.minor_faults);
	now.major_faults -= min_size(birth->major_faults, now.major_faults);
	return now;
}

void context_usage(struct context *context, bool detail, struct usage *out)
{
	ref_get(&context->ref);
	struct usage birth = context->usage_at_birth, now = {0};
	if (!context->reaped && measure && measure(context->pid, detail, &now) == 0 && !context->reaped)
		record(context, now, detail);
	*out = since(context->usage, &birth);
	context_put(context);
}

void context_own_usage(struct context *context, struct usage *out)
{
	struct rusage used;
	struct host_call call = {SYS_getrusage, {RUSAGE_SELF, backend->scratch(context)}};
	if (stub_query(context, call, &used, sizeof used) == 0)
		record(context, usage_from_host(&used), true);
	*out = since(context->usage, &context->usage_at_birth);
}
