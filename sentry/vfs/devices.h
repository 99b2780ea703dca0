// Linux's numbers for the devices that exist inside. Unlike makedev, these are constants.
#pragma once

// For a minor number below 256.
#define DEVICE_NUMBER(major, minor) ((major) << 8 | (minor))

enum {
	DEVICE_NULL = DEVICE_NUMBER(1, 3),
	DEVICE_ZERO = DEVICE_NUMBER(1, 5),
	DEVICE_FULL = DEVICE_NUMBER(1, 7),
	DEVICE_RANDOM = DEVICE_NUMBER(1, 8),
	DEVICE_URANDOM = DEVICE_NUMBER(1, 9),
	DEVICE_TTY = DEVICE_NUMBER(5, 0),
	DEVICE_PTMX = DEVICE_NUMBER(5, 2),
	// Terminal N is this plus N: past 255 they go on in the next major number, as they once did on Linux.
	DEVICE_FIRST_PTS = DEVICE_NUMBER(136, 0),
};
