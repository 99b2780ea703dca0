#include "gofer/net/meter.h"

#include <errno.h>
#include <string.h>

#include "gofer/net/loop.h"
#include "gofer/wire/report.h"

#define SLICES_PER_SECOND 50
#define SLICES_OF_BACKLOG 4
// What a pause earns. It lets a sender that was woken late catch up.
#define BURST (40 * MILLISECOND)

static uint64_t rate; // 0 for none
static uint64_t upload_left = UINT64_MAX;
static nanos paid_until;

void meter_start(const struct network_policy *policy)
{
	rate = policy->rate.is_set ? policy->rate.bytes : 0;
	upload_left = policy->upload.is_set ? policy->upload.bytes : UINT64_MAX;
}

static size_t slice_size(void)
{
	return max_size(rate / SLICES_PER_SECOND, 1);
}

// Takes the next turn, and tells when it comes.
static nanos reserve(size_t size)
{
	nanos cost = (nanos)(size * (uint64_t)SECOND / rate);
	paid_until = nanos_add(max_i64(paid_until, clock_now() - BURST), cost);
	return paid_until;
}

long meter_allow(struct allowance *allowance, size_t size)
{
	if (meter_is_exhausted())
		return -EDQUOT;
	size = min_size(size, upload_left);
	if (!rate)
		return (long)size;
	if (!allowance->bytes) {
		allowance->bytes = min_size(size, slice_size());
		allowance->due = reserve(allowance->bytes);
	}
	return clock_now() < allowance->due ? -EAGAIN : (long)min_size(size, allowance->bytes);
}

void meter_spend(struct allowance *allowance, size_t size)
{
	allowance->bytes -= min_size(size, allowance->bytes);
	upload_left -= size;
	report_count(TALLY_SENT, size);
}

bool meter_is_exhausted(void)
{
	return upload_left == 0;
}

int meter_charge_name(const struct hostname *name)
{
	size_t size = strlen(name->text);
	if (size > upload_left)
		return -EDQUOT;
	upload_left -= size;
	for (nanos due = rate ? reserve(size) : 0; clock_now() < due;)
		loop_sleep(due);
	return 0;
}

size_t meter_backlog(void)
{
	return rate ? SLICES_OF_BACKLOG * slice_size() : SIZE_MAX;
}
