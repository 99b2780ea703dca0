#include "sentry/account/quota.h"

#include <errno.h>

#include "gofer/wire/report.h"
#include "sentry/task/task.h"

// The I/O rate is kept over stretches of this length.
#define PACING_STEP (100 * MILLISECOND)

static const struct limits *limits;
static bool is_reported[LIMIT_COUNT];
static uint64_t disk_used[DISK_USE_COUNT], most_disk_used;
static nanos io_paid_until;
static uint64_t output_written, output_under_way;

void quota_start(const struct limits *sandbox_limits)
{
	limits = sandbox_limits;
}

uint64_t quota_limit(enum limit limit)
{
	return limits ? limits->value[limit] : UNLIMITED;
}

bool quota_is_chosen(enum limit limit)
{
	return quota_limit(limit) != UNLIMITED && limits->is_given[limit];
}

void quota_report(enum limit limit)
{
	if (!is_reported[limit])
		report_send(&(struct report){REPORT_LIMIT, .value = limit});
	is_reported[limit] = true;
}

static uint64_t disk_total(void)
{
	return disk_used[DISK_SCRATCH] + disk_used[DISK_HOST];
}

uint64_t quota_disk_room(void)
{
	uint64_t limit = quota_limit(LIMIT_DISK);
	return limit - min_size(disk_total(), limit);
}

void quota_disk_change(enum disk_use use, int64_t bytes)
{
	disk_used[use] = (uint64_t)max_i64((int64_t)disk_used[use] + bytes, 0);
	if (disk_total() > most_disk_used) {
		report_count(TALLY_DISK, disk_total() - most_disk_used);
		most_disk_used = disk_total();
	}
}

int quota_disk_refuse(void)
{
	quota_report(LIMIT_DISK);
	return -ENOSPC;
}

static long move_at_most(size_t size, struct io *io, io_mover *move, void *context)
{
	size_t withheld = io_left(io) - min_size(size, io_left(io));
	io->total -= withheld;
	long moved = move(context, io);
	io->total += withheld;
	return moved;
}

static int await_turn(struct task *task)
{
	while (clock_now() < io_paid_until - PACING_STEP)
		if (task_block(task, io_paid_until - PACING_STEP) == -ERESTARTSYS)
			return -ERESTARTSYS;
	return 0;
}

long quota_pace(struct io *io, io_mover *move, void *context)
{
	uint64_t rate = quota_limit(LIMIT_IO_RATE);
	if (rate == UNLIMITED || !io->task)
		return move(context, io);
	size_t piece = min_size(rate / (SECOND / PACING_STEP), IO_MAX_TRANSFER);
	long total = 0, moved;
	do {
		moved = await_turn(io->task);
		if (moved == 0)
			moved = move_at_most(piece, io, move, context);
		if (moved < 0)
			return total ? total : moved;
		total += moved;
		io_paid_until = max_i64(io_paid_until, clock_now()) + moved * SECOND / (nanos)rate;
	} while ((size_t)moved == piece && io_left(io) > 0);
	return total;
}

static void end_at_output_limit(void)
{
	quota_report(LIMIT_OUTPUT);
	report_halt();
}

void quota_output_hole(uint64_t size)
{
	if (size > quota_limit(LIMIT_OUTPUT) - output_written - output_under_way)
		end_at_output_limit();
	output_written += size;
}

long quota_output(struct io *io, io_mover *move, void *context)
{
	uint64_t limit = quota_limit(LIMIT_OUTPUT);
	if (limit == UNLIMITED || io_left(io) == 0)
		return move(context, io);
	// Writes that are under way hold their share until it is known how much of it they took.
	while (output_written + output_under_way == limit && output_under_way > 0)
		fiber_sleep(deadline_after(MILLISECOND));
	size_t wanted = io_left(io), share = min_size(wanted, limit - output_written - output_under_way);
	output_under_way += share;
	long moved = share ? move_at_most(share, io, move, context) : 0;
	output_under_way -= share;
	output_written += (uint64_t)max_i64(moved, 0);
	if (wanted > share && output_written == limit)
		end_at_output_limit();
	return moved;
}
