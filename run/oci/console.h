// The terminal of a container's process: a pty of the host's. Its master goes to the engine through the
// console socket, or else stays with the command, which relays it.
#pragma once

#include <termios.h>

#include "run/oci/process.h"

struct console {
	int master, slave; // -1 where there is none, or no longer
	// While relaying.
	bool is_raw, input_has_ended;
	struct termios original_modes;
	char input[4 * KIB]; // what the master has not yet taken
	size_t input_length;
};

#define CONSOLE_NONE ((struct console){.master = -1, .slave = -1})

// Refuses what does not go together. `socket_path` may be NULL.
MUST_CHECK int console_check(const struct oci_process *process, const char *socket_path, bool is_detached,
			     struct failure *failure);
// Does nothing for a process without a terminal.
MUST_CHECK int console_open(struct console *console, const struct oci_process *process,
			    const char *socket_path, struct failure *failure);
// Restores the caller's terminal too.
void console_close(struct console *console);
#define SCOPED_CONSOLE __attribute__((cleanup(console_close)))

// Makes the caller's terminal raw, if it has one.
void console_begin_relay(struct console *console);
void console_follow_size(const struct console *console);
// Call each when that side is ready. Output gives false once there is none left for now.
void console_relay_input(struct console *console);
bool console_relay_output(struct console *console);
