#include "run/batch/progress.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/host.h"

#define BAR_WIDTH 24
#define REDRAW_INTERVAL (100 * MILLISECOND)
#define ERASE_LINE "\r\033[K"

static void add_time_left(const struct progress *progress, uint64_t done, struct buffer *out)
{
	if (progress->ended == 0 || done >= (uint64_t)progress->total)
		return;
	nanos each = (clock_now() - progress->started) / (nanos)progress->ended;
	int64_t seconds = (int64_t)((double)each * (double)((uint64_t)progress->total - done) / SECOND) + 1;
	buffer_printf(out, ", %" PRId64 ":%02" PRId64 " left", seconds / 60, seconds % 60);
}

static void draw(struct progress *progress, const char *end)
{
	uint64_t done = progress->skipped + progress->ended;
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add_text(&text, ERASE_LINE);
	if (progress->total > 0) {
		uint64_t filled = done * BAR_WIDTH / (uint64_t)progress->total;
		for (uint64_t i = 0; i < BAR_WIDTH; i++)
			buffer_printf(&text, "%s%c", i == 0 ? "[" : "", i < filled ? '#' : '.');
		buffer_printf(&text, "] %" PRIu64 "/%" PRId64 " jobs", done, progress->total);
	} else {
		buffer_printf(&text, "%" PRIu64 " jobs", done);
	}
	if (progress->failed)
		buffer_printf(&text, ", %" PRIu64 " failed", progress->failed);
	if (progress->total > 0 && !*end)
		add_time_left(progress, done, &text);

	// A line that wraps could not be erased.
	struct winsize size;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
		buffer_truncate(&text, min_size(text.length, strlen(ERASE_LINE) + size.ws_col - 1));
	buffer_add_text(&text, end);
	progress->is_wanted = host_write_all(STDERR_FILENO, buffer_text(&text), text.length) == 0;
	progress->is_drawn = !*end;
	progress->drawn_at = clock_now();
	progress->drawn_count = done;
}

// From the background it would draw over whatever has the terminal.
static bool may_draw(const struct progress *progress)
{
	pid_t foreground = progress->is_wanted ? tcgetpgrp(STDERR_FILENO) : 0;
	return progress->is_wanted && (foreground <= 0 || foreground == getpgrp());
}

int progress_update(struct progress *progress)
{
	if ((progress->is_drawn && progress->drawn_count == progress->skipped + progress->ended) ||
	    !may_draw(progress))
		return -1;
	nanos wait = progress->drawn_at + REDRAW_INTERVAL - clock_now();
	if (wait > 0)
		return (int)(wait / MILLISECOND) + 1;
	draw(progress, "");
	return -1;
}

void progress_erase(struct progress *progress)
{
	if (progress->is_drawn && may_draw(progress))
		progress->is_wanted = host_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE)) == 0;
	progress->is_drawn = false;
}

void progress_finish(struct progress *progress)
{
	if (may_draw(progress))
		draw(progress, "\n");
}
