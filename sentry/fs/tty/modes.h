// A terminal's settings, laid out as the kernel's ioctls have them. The flags are those of <termios.h>.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "base/macros.h"

#define TERMINAL_CONTROL_CHARACTERS 19

// Linux's struct termios2. Its struct termios is the same without the speeds.
struct terminal_modes {
	uint32_t input, output, control, local;
	uint8_t discipline;
	uint8_t characters[TERMINAL_CONTROL_CHARACTERS];
	uint32_t input_speed, output_speed;
};

// TCGETS2 and its kin, which the C library's headers cannot express.
#define TERMINAL_GET_MODES2 _IOR('T', 0x2A, struct terminal_modes)
#define TERMINAL_SET_MODES2 _IOW('T', 0x2B, struct terminal_modes)
#define TERMINAL_DRAIN_SET_MODES2 _IOW('T', 0x2C, struct terminal_modes)
#define TERMINAL_FLUSH_SET_MODES2 _IOW('T', 0x2D, struct terminal_modes)
