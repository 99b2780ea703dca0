// Any keys, output and changes of mode leave the line discipline within its bounds, and its lines accounted
// for.
#include "base/cursor.h"
#include "base/log.h"
#include "sentry/fs/tty/discipline.h"
#include "tests/fuzz/fuzz.h"

enum {
	CHANGE_MODES = 0xff,
	READ = 0xfe,
	WRITE = 0xfd
};

static void step(struct discipline *discipline, struct cursor *script)
{
	uint8_t byte = cursor_u8(script);
	if (byte == CHANGE_MODES) {
		struct terminal_modes modes = discipline->modes;
		cursor_copy(script, &modes, offsetof(struct terminal_modes, characters) + VMIN);
		discipline_set_modes(discipline, &modes);
	} else if (byte == READ && discipline_readable(discipline) >= 0) {
		discipline_consume(discipline, min_size(discipline_readable(discipline), cursor_u8(script)));
	} else if (byte == WRITE && discipline_output_room(discipline)) {
		byte = cursor_u8(script);
		ASSERT(discipline_transmit(discipline, &byte, 1) == 0);
	} else if (discipline_input_room(discipline)) {
		discipline_receive(discipline, byte);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct discipline discipline = {0};
	discipline_init(&discipline);
	for (struct cursor script = cursor_over(data, size); script.left && !script.failed;) {
		step(&discipline, &script);
		ASSERT(discipline.edited.length < DISCIPLINE_LONGEST_LINE);
		ASSERT(discipline_readable(&discipline) <= (long)discipline.input.length);
	}
	discipline_free(&discipline);
	return 0;
}
