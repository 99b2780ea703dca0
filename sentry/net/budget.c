#include "sentry/net/budget.h"

#include "base/log.h"

#define BUDGET (128 * MIB)
#define LIMIT_WHEN_SPENT (4 * KIB)

static size_t charged;

void budget_charge(size_t bytes)
{
	charged += bytes;
}

void budget_refund(size_t bytes)
{
	ASSERT(charged >= bytes);
	charged -= bytes;
}

size_t budget_limit(size_t wanted)
{
	return charged < BUDGET ? wanted : min_size(wanted, LIMIT_WHEN_SPENT);
}
