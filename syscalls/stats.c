#include "syscalls/stats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/host.h"
#include "platform/fiber.h"
#include "syscalls/dispatch.h"
#include "syscalls/table.h"

struct tally {
	const char *name;
	uint64_t calls, errors, round_trips;
	nanos working, waiting;
};

// The last is for numbers that are not listed.
static struct tally tallies[SYSCALL_LIMIT + 1];

long stats_dispatch(struct task *task, uint64_t number, const uint64_t args[6])
{
	const char *name = syscall_describe((uint32_t)number)->name;
	struct tally *tally = &tallies[name[0] ? (uint32_t)number : SYSCALL_LIMIT];
	tally->name = name[0] ? name : "(unknown)";
	tally->calls++;

	const struct fiber_account *account = fiber_account();
	struct fiber_account before = *account;
	nanos start = clock_now();
	long result = syscall_dispatch(task, number, args);
	tally->errors += result < 0;
	tally->round_trips += account->round_trips - before.round_trips;
	tally->waiting += account->asleep - before.asleep;
	tally->working += clock_now() - start - (account->asleep - before.asleep);
	return result;
}

static int dearer_first(const void *a, const void *b)
{
	nanos first = ((const struct tally *)a)->working, second = ((const struct tally *)b)->working;
	return (first < second) - (first > second);
}

static void add_row(struct buffer *text, const struct tally *tally)
{
	buffer_printf(text, "%-22s %9" PRIu64 " %8" PRIu64 " %11.2f %9.2f %11.2f %11" PRIu64 "\n",
		      tally->name, tally->calls, tally->errors, (double)tally->working / MILLISECOND,
		      (double)tally->working / MICROSECOND / (double)max_size(tally->calls, 1),
		      (double)tally->waiting / MILLISECOND, tally->round_trips);
}

void stats_print(void)
{
	qsort(tallies, ARRAY_SIZE(tallies), sizeof tallies[0], dearer_first);
	SCOPED_BUFFER struct buffer text = {0};
	buffer_printf(&text, "%-22s %9s %8s %11s %9s %11s %11s\n", "syscall", "calls", "errors", "working_ms",
		      "us_each", "waiting_ms", "gofer_calls");
	struct tally total = {.name = "total"};
	for (const struct tally *tally = tallies; tally < tallies + ARRAY_SIZE(tallies); tally++) {
		if (!tally->calls)
			continue;
		add_row(&text, tally);
		total.calls += tally->calls;
		total.errors += tally->errors;
		total.round_trips += tally->round_trips;
		total.working += tally->working;
		total.waiting += tally->waiting;
	}
	add_row(&text, &total);
	// With no stderr there is nobody to tell.
	(void)!host_write_all(STDERR_FILENO, text.data, text.length);
}
