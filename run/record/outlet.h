// Lines on their way to a reader who may be slow. Adding one never waits: what the reader has no room for is
// queued, and what the queue has no room for is dropped and counted.
#pragma once

#include "base/buffer.h"
#include "base/byte_queue.h"

// Zeroed, it is closed, and takes nothing.
struct outlet {
	bool is_open;
	int fd;
	int events; // the caller's epoll descriptor, which says when there is room again
	bool is_socket, is_watched;
	struct byte_queue backlog;
	uint64_t accepted_bytes;
	uint64_t dropped;
};

// How full the outlet may be for a line to be taken, so that a flood of one kind cannot crowd out the next.
enum urgency {
	URGENCY_LOW = 1,
	URGENCY_HIGH,
	URGENCY_LAST_WORDS,
};

// The descriptor that a name such as /dev/stderr or /dev/fd/3 stands for, or -1.
int descriptor_named(const char *path);

// Each gives 0 or a negative errno. A file is added to; a symlink is refused.
MUST_CHECK int outlet_open_path(struct outlet *outlet, const char *path, int events);
// Leaves the caller's descriptor as it is.
MUST_CHECK int outlet_open_descriptor(struct outlet *outlet, int fd, int events);

// `line` ends in a newline. False if it was dropped.
bool outlet_add(struct outlet *outlet, const struct buffer *line, enum urgency urgency);
void outlet_flush(struct outlet *outlet);
// Gives the reader a moment to take the rest. What is left then counts as dropped.
void outlet_close(struct outlet *outlet);
