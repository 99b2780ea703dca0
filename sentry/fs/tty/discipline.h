// The line discipline: what a terminal does to the keys on their way to a program (editing, echo, signals,
// flow control), and to the program's output. It only works on queues; its owner wakes and signals.
#pragma once

#include "base/byte_queue.h"
#include "sentry/fs/tty/modes.h"

// A line holds this many bytes, its end included. Further keys are dropped.
#define DISCIPLINE_LONGEST_LINE 4096

struct discipline {
	struct terminal_modes modes;
	struct byte_queue input;  // what programs may read
	struct byte_queue lines;  // in canonical mode, the length of each line in `input`, as uint16_t
	struct byte_queue edited; // the line that is being typed
	struct byte_queue output; // for the screen
	unsigned column;          // where the output has left the cursor
	unsigned line_column;     // where the edited line starts
	bool literal_next;
	bool stopped; // by the stop key
};

// With the modes of a new pty.
void discipline_init(struct discipline *discipline);
void discipline_free(struct discipline *discipline);
void discipline_set_modes(struct discipline *discipline, const struct terminal_modes *modes);
void discipline_flush_input(struct discipline *discipline);

// How many more keys, and bytes of output, it should be given for now.
size_t discipline_input_room(const struct discipline *discipline);
size_t discipline_output_room(const struct discipline *discipline);

// Takes one key. Gives the signal that it raises, or 0. As on a real line, a key is lost if there is no
// memory.
int discipline_receive(struct discipline *discipline, uint8_t key);
// Takes a program's output: all of it, or -ENOMEM.
MUST_CHECK int discipline_transmit(struct discipline *discipline, const uint8_t *bytes, size_t size);

// How much of `input` the next read may take: 0 for an end of file, -EAGAIN if it must wait.
long discipline_readable(const struct discipline *discipline);
// Ends that read, which took `size` bytes.
void discipline_consume(struct discipline *discipline, size_t size);
