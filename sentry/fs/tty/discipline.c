#include "sentry/fs/tty/discipline.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define INPUT_LIMIT (16 * KIB)
#define OUTPUT_LIMIT (32 * KIB)
#define TAB_WIDTH 8
#define DELETE 0x7f
// The most that one byte of output can turn into.
#define LONGEST_EXPANSION TAB_WIDTH

void discipline_init(struct discipline *discipline)
{
	discipline->modes = (struct terminal_modes){
		.input = ICRNL | IXON,
		.output = OPOST | ONLCR,
		.control = B38400 | CS8 | CREAD,
		.local = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
		.characters = {[VINTR] = CINTR,
			       [VQUIT] = CQUIT,
			       [VERASE] = CERASE,
			       [VKILL] = CKILL,
			       [VEOF] = CEOF,
			       [VMIN] = 1,
			       [VSTART] = CSTART,
			       [VSTOP] = CSTOP,
			       [VSUSP] = CSUSP,
			       [VREPRINT] = CREPRINT,
			       [VDISCARD] = CDISCARD,
			       [VWERASE] = CWERASE,
			       [VLNEXT] = CLNEXT},
		.input_speed = 38400,
		.output_speed = 38400,
	};
}

void discipline_flush_input(struct discipline *discipline)
{
	byte_queue_clear(&discipline->input);
	byte_queue_clear(&discipline->lines);
	byte_queue_clear(&discipline->edited);
	discipline->literal_next = false;
}

void discipline_free(struct discipline *discipline)
{
	discipline_flush_input(discipline);
	byte_queue_clear(&discipline->output);
}

size_t discipline_input_room(const struct discipline *discipline)
{
	return INPUT_LIMIT - min_size(INPUT_LIMIT, discipline->input.length + discipline->lines.length);
}

size_t discipline_output_room(const struct discipline *discipline)
{
	return OUTPUT_LIMIT - min_size(OUTPUT_LIMIT, discipline->output.length);
}

static bool has(const struct discipline *discipline, uint32_t local_flags)
{
	return (discipline->modes.local & local_flags) == local_flags;
}

// Whether the key is the one set for `function`, a V* index. A zero there means none.
static bool is_key(const struct discipline *discipline, uint8_t key, int function)
{
	return key && key == discipline->modes.characters[function];
}

static bool is_control(uint8_t byte)
{
	return byte < ' ' || byte == DELETE;
}

static bool continues_character(const struct discipline *discipline, uint8_t byte)
{
	return discipline->modes.input & IUTF8 && (byte & 0xc0) == 0x80;
}

static unsigned width_of_tab(unsigned column)
{
	return TAB_WIDTH - column % TAB_WIDTH;
}

// ---- Output

static void return_carriage(struct discipline *discipline)
{
	discipline->column = discipline->line_column = 0;
}

// Stores what one byte turns into, and gives its length.
static size_t process_output(struct discipline *discipline, uint8_t byte, uint8_t *out)
{
	uint32_t flags = discipline->modes.output;
	size_t length = 0;
	if (byte == '\n') {
		if (flags & ONLCR)
			out[length++] = '\r';
		if (flags & (ONLCR | ONLRET))
			discipline->column = 0;
		discipline->line_column = discipline->column;
	} else if (byte == '\r') {
		if (flags & ONOCR && !discipline->column)
			return 0;
		if (flags & OCRNL)
			byte = '\n';
		if (!(flags & OCRNL) || flags & ONLRET)
			return_carriage(discipline);
	} else if (byte == '\t') {
		unsigned width = width_of_tab(discipline->column);
		discipline->column += width;
		if ((flags & TABDLY) == XTABS) {
			memset(out, ' ', width);
			return width;
		}
	} else if (byte == '\b') {
		discipline->column -= discipline->column > 0;
	} else if (!is_control(byte)) {
		if (flags & OLCUC && byte >= 'a' && byte <= 'z')
			byte -= 'a' - 'A';
		discipline->column += !continues_character(discipline, byte);
	}
	out[length++] = byte;
	return length;
}

int discipline_transmit(struct discipline *discipline, const uint8_t *bytes, size_t size)
{
	if (!size || !(discipline->modes.output & OPOST))
		return byte_queue_add(&discipline->output, bytes, size);
	uint8_t *room = byte_queue_reserve(&discipline->output, size * LONGEST_EXPANSION);
	if (!room)
		return -ENOMEM;
	size_t length = 0;
	for (size_t i = 0; i < size; i++)
		length += process_output(discipline, bytes[i], room + length);
	byte_queue_commit(&discipline->output, length);
	return 0;
}

// ---- Echo

// An echo is dropped, and the result false, once nobody has read the screen for too long.
static bool echo_bytes(struct discipline *discipline, const void *bytes, size_t size)
{
	return discipline->output.length < 2 * OUTPUT_LIMIT && !discipline_transmit(discipline, bytes, size);
}

static void echo_text(struct discipline *discipline, const char *text)
{
	echo_bytes(discipline, text, strlen(text));
}

// How many columns the echo of any key but a tab takes.
static unsigned echo_width(const struct discipline *discipline, uint8_t key)
{
	if (is_control(key))
		return has(discipline, ECHOCTL) ? 2 : 0;
	return !continues_character(discipline, key);
}

static void echo_key(struct discipline *discipline, uint8_t key)
{
	if (!has(discipline, ECHO))
		return;
	if (key != '\t' && echo_width(discipline, key) == 2)
		echo_bytes(discipline, (uint8_t[]){'^', key ^ 0x40}, 2);
	else
		echo_bytes(discipline, &key, 1);
}

// ---- Editing

static uint8_t edited_byte(const struct discipline *discipline, size_t index)
{
	return byte_queue_front(&discipline->edited)[index];
}

// Where the last character of the edited line starts. The line is not empty.
static size_t last_character(const struct discipline *discipline)
{
	size_t start = discipline->edited.length - 1;
	while (start && continues_character(discipline, edited_byte(discipline, start)))
		start--;
	return start;
}

// How far a tab at the end of the edited line moved the cursor.
static unsigned width_of_erased_tab(const struct discipline *discipline)
{
	unsigned columns = 0;
	for (size_t index = discipline->edited.length; index-- > 0;) {
		if (edited_byte(discipline, index) == '\t')
			return width_of_tab(columns);
		columns += echo_width(discipline, edited_byte(discipline, index));
	}
	return width_of_tab(discipline->line_column + columns);
}

static void erase_character(struct discipline *discipline, bool from_screen)
{
	size_t start = last_character(discipline);
	uint8_t key = edited_byte(discipline, start);
	byte_queue_truncate(&discipline->edited, start);
	if (!from_screen)
		return;
	unsigned width = key == '\t' ? width_of_erased_tab(discipline) : echo_width(discipline, key);
	for (unsigned i = 0; i < width; i++)
		echo_text(discipline, key == '\t' ? "\b" : "\b \b");
}

static bool ends_in_word(const struct discipline *discipline)
{
	uint8_t key = edited_byte(discipline, last_character(discipline));
	uint8_t lower = key | 0x20;
	return key == '_' || key > DELETE || (key >= '0' && key <= '9') || (lower >= 'a' && lower <= 'z');
}

static void erase_word(struct discipline *discipline)
{
	while (discipline->edited.length && !ends_in_word(discipline))
		erase_character(discipline, has(discipline, ECHO));
	while (discipline->edited.length && ends_in_word(discipline))
		erase_character(discipline, has(discipline, ECHO));
}

static void erase_line(struct discipline *discipline, uint8_t key)
{
	bool from_screen = has(discipline, ECHO | ECHOE | ECHOK | ECHOKE);
	if (discipline->edited.length && !from_screen) {
		echo_key(discipline, key);
		if (has(discipline, ECHO | ECHOK))
			echo_text(discipline, "\n");
	}
	while (discipline->edited.length)
		erase_character(discipline, from_screen);
}

static void erase_once(struct discipline *discipline, uint8_t key)
{
	if (!discipline->edited.length)
		return;
	erase_character(discipline, has(discipline, ECHO | ECHOE));
	if (!has(discipline, ECHOE))
		echo_key(discipline, key);
}

static void reprint(struct discipline *discipline, uint8_t key)
{
	echo_key(discipline, key);
	echo_text(discipline, "\n");
	for (size_t index = 0; index < discipline->edited.length; index++)
		echo_key(discipline, edited_byte(discipline, index));
}

// Hands the edited line to the readers. An empty one is an end of file.
static void finish_line(struct discipline *discipline)
{
	size_t before = discipline->input.length;
	uint16_t length = discipline->edited.length;
	if ((length && byte_queue_add(&discipline->input, byte_queue_front(&discipline->edited), length)) ||
	    byte_queue_add(&discipline->lines, &length, sizeof(length)))
		byte_queue_truncate(&discipline->input, before);
	byte_queue_clear(&discipline->edited);
}

static void end_line_with(struct discipline *discipline, uint8_t key)
{
	if (key != '\n')
		echo_key(discipline, key);
	else if (has(discipline, ECHO) || has(discipline, ECHONL))
		echo_text(discipline, "\n");
	if (!byte_queue_add(&discipline->edited, &key, 1))
		finish_line(discipline);
}

// False for a key that is plain text.
static bool edit(struct discipline *discipline, uint8_t key)
{
	bool extended = has(discipline, IEXTEN);
	if (is_key(discipline, key, VERASE)) {
		erase_once(discipline, key);
	} else if (is_key(discipline, key, VKILL)) {
		erase_line(discipline, key);
	} else if (extended && is_key(discipline, key, VWERASE)) {
		erase_word(discipline);
	} else if (extended && is_key(discipline, key, VLNEXT)) {
		discipline->literal_next = true;
		if (has(discipline, ECHO | ECHOCTL))
			echo_text(discipline, "^\b");
	} else if (has(discipline, IEXTEN | ECHO) && is_key(discipline, key, VREPRINT)) {
		reprint(discipline, key);
	} else if (key != '\n' && is_key(discipline, key, VEOF)) {
		finish_line(discipline);
	} else if (key == '\n' || is_key(discipline, key, VEOL) ||
		   (extended && is_key(discipline, key, VEOL2))) {
		end_line_with(discipline, key);
	} else {
		return false;
	}
	return true;
}

// ---- Input

static void add_plain_key(struct discipline *discipline, uint8_t key, bool is_return)
{
	bool canonical = has(discipline, ICANON);
	struct byte_queue *queue = canonical ? &discipline->edited : &discipline->input;
	if (!discipline->edited.length)
		discipline->line_column = discipline->column;
	if (is_return && has(discipline, ECHO))
		echo_text(discipline, "\n");
	else
		echo_key(discipline, key);
	if (canonical && queue->length >= DISCIPLINE_LONGEST_LINE - 1)
		return;
	uint8_t *room = byte_queue_reserve(queue, 1);
	if (!room)
		return;
	*room = key;
	byte_queue_commit(queue, 1);
}

static int signal_of_key(const struct discipline *discipline, uint8_t key)
{
	if (!has(discipline, ISIG))
		return 0;
	if (is_key(discipline, key, VINTR))
		return SIGINT;
	if (is_key(discipline, key, VQUIT))
		return SIGQUIT;
	return is_key(discipline, key, VSUSP) ? SIGTSTP : 0;
}

// True if the key was only for that.
static bool control_flow(struct discipline *discipline, uint8_t key)
{
	if (!(discipline->modes.input & IXON))
		return false;
	bool starts = is_key(discipline, key, VSTART), stops = is_key(discipline, key, VSTOP);
	if (starts || stops || discipline->modes.input & IXANY || signal_of_key(discipline, key))
		discipline->stopped = stops && !starts;
	return starts || stops;
}

static void receive_text(struct discipline *discipline, uint8_t key)
{
	uint32_t flags = discipline->modes.input;
	if (key == '\r' && flags & IGNCR)
		return;
	bool is_return = key == '\r' && flags & ICRNL;
	if (is_return)
		key = '\n';
	else if (key == '\n' && flags & INLCR)
		key = '\r';
	if (!has(discipline, ICANON) || !edit(discipline, key))
		add_plain_key(discipline, key, is_return);
}

int discipline_receive(struct discipline *discipline, uint8_t key)
{
	if (discipline->modes.input & ISTRIP)
		key &= 0x7f;
	if (discipline->modes.input & IUCLC && has(discipline, IEXTEN) && key >= 'A' && key <= 'Z')
		key += 'a' - 'A';
	if (discipline->literal_next) {
		discipline->literal_next = false;
		add_plain_key(discipline, key, false);
		return 0;
	}
	if (control_flow(discipline, key))
		return 0;

	int signal = signal_of_key(discipline, key);
	if (!signal) {
		receive_text(discipline, key);
		return 0;
	}
	if (!has(discipline, NOFLSH))
		discipline_flush_input(discipline);
	echo_key(discipline, key);
	return signal;
}

void discipline_set_modes(struct discipline *discipline, const struct terminal_modes *modes)
{
	bool was_canonical = has(discipline, ICANON);
	discipline->modes = *modes;
	if (!(modes->input & IXON))
		discipline->stopped = false;
	if (was_canonical == has(discipline, ICANON))
		return;

	// Nothing that was typed is lost: the edited line becomes readable, or what is readable becomes a
	// line.
	discipline->literal_next = false;
	if (was_canonical) {
		finish_line(discipline);
		byte_queue_clear(&discipline->lines);
	} else if (discipline->input.length) {
		discipline->edited = discipline->input;
		discipline->input = (struct byte_queue){0};
		finish_line(discipline);
	}
}

static uint16_t *first_line(const struct discipline *discipline)
{
	return (uint16_t *)byte_queue_front(&discipline->lines);
}

long discipline_readable(const struct discipline *discipline)
{
	if (has(discipline, ICANON))
		return discipline->lines.length ? *first_line(discipline) : -EAGAIN;
	return discipline->input.length ? (long)discipline->input.length : -EAGAIN;
}

void discipline_consume(struct discipline *discipline, size_t size)
{
	byte_queue_drop(&discipline->input, size);
	if (!has(discipline, ICANON))
		return;
	*first_line(discipline) -= size;
	if (!*first_line(discipline))
		byte_queue_drop(&discipline->lines, sizeof(uint16_t));
}
