// What the Sentry asks of the supervisor about the caller's terminal. The Sentry is in a host session of its
// own, where the host's job control does not reach, so it asks before it reads, and leaves every change to
// the supervisor, which can undo it. Each request is one packet, answered by an int32_t: 0 or a negative
// errno. -EINTR means that the run was stopped for being in the background, and has been continued: ask
// again.
#pragma once

#include "base/macros.h"

#define TERMINAL_CONTROL_CHARACTERS 19

// Linux's struct termios2. Its struct termios is the same without the speeds.
struct terminal_modes {
	uint32_t input, output, control, local;
	uint8_t discipline;
	uint8_t characters[TERMINAL_CONTROL_CHARACTERS];
	uint32_t input_speed, output_speed;
};

struct terminal_size {
	uint16_t rows, columns, width, height;
};

enum terminal_request_kind {
	TERMINAL_MAY_READ,
	TERMINAL_SET_MODES,
	TERMINAL_SET_SIZE,
	TERMINAL_FLUSH_INPUT,
	TERMINAL_TAKE, // a shell inside does job control: the keys' signals are for this run alone
};

struct terminal_request {
	uint32_t kind;
	struct terminal_modes modes;
	struct terminal_size size;
};
