#include "policy/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"

// Far beyond any use, and low enough for two quantities to be added.
#define MAX_QUANTITY (UINT64_C(1) << 61)
#define MAX_DIGITS 19

// A list of these ends at one with no name. The first spelling of each scale is the one that is printed.
struct unit {
	const char *name;
	uint64_t scale;
};

#define SIZE_UNIT(letter, shift) \
	{letter, UINT64_C(1) << (shift)}, {letter "B", UINT64_C(1) << (shift)}, \
	{ \
		letter "iB", UINT64_C(1) << (shift) \
	}

static const struct unit size_units[] = {
	SIZE_UNIT("T", 40),
	SIZE_UNIT("G", 30),
	SIZE_UNIT("M", 20),
	SIZE_UNIT("K", 10),
	{"B", 1},
	{"", 1},
	{0},
};
static const struct unit duration_units[] = {
	{"h", 3600 * SECOND}, {"m", 60 * SECOND}, {"s", SECOND}, {"ms", MILLISECOND}, {"", SECOND}, {0},
};

static const struct unit *find_unit(const struct unit *units, const char *name)
{
	for (; units->name; units++)
		if (strcasecmp(units->name, name) == 0)
			return units;
	return NULL;
}

// Gives what follows the number, or NULL if there is none. Its value is `digits` / `divisor`.
static const char *read_number(const char *text, uint64_t *digits, uint64_t *divisor)
{
	size_t count = 0;
	bool in_fraction = false;
	*digits = 0;
	*divisor = 1;
	for (;; text++) {
		if (*text == '.' && count && !in_fraction && isdigit((unsigned char)text[1])) {
			in_fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*text))
			return count ? text : NULL;
		if (++count > MAX_DIGITS)
			return NULL;
		*digits = *digits * 10 + (uint64_t)(*text - '0');
		*divisor *= in_fraction ? 10 : 1;
	}
}

static int parse(const char *text, const struct unit *units, const char *expected, uint64_t *out,
		 struct failure *failure)
{
	if (strcmp(text, "unlimited") == 0) {
		*out = UNLIMITED;
		return 0;
	}
	uint64_t digits, divisor;
	const char *rest = read_number(text, &digits, &divisor);
	const struct unit *unit = rest ? find_unit(units, rest + (rest[0] == ' ' && rest[1])) : NULL;
	if (!unit || (unit->scale == 1 && digits % divisor))
		return refuse(failure, "\"%s\" is not %s, or unlimited", escaped(text).text, expected);
	unsigned __int128 value = (unsigned __int128)digits * unit->scale / divisor;
	if (value > MAX_QUANTITY)
		return refuse(failure, "%s is too large; say unlimited", text);
	*out = (uint64_t)value;
	return 0;
}

int size_parse(const char *text, bool allow_bare, uint64_t *bytes, struct failure *failure)
{
	if (!allow_bare && *text && !text[strspn(text, "0123456789.")])
		return refuse(failure, "%.24s needs a unit, such as %.24sM, or %.24sB for bytes", text, text,
			      text);
	return parse(text, size_units, "a size such as 512M or 1.5G", bytes, failure);
}

int duration_parse(const char *text, uint64_t *nanoseconds, struct failure *failure)
{
	return parse(text, duration_units, "a duration such as 500ms, 90s, 5m or 1h", nanoseconds, failure);
}

int count_parse(const char *text, uint64_t *count, struct failure *failure)
{
	return parse(text, (const struct unit[]){{"", 1}, {0}}, "a whole number", count, failure);
}

int thousandths_parse(const char *text, uint64_t *thousandths, struct failure *failure)
{
	return parse(text, (const struct unit[]){{"", 1000}, {0}}, "a number such as 2 or 0.5", thousandths,
		     failure);
}

static struct quantity_text print(uint64_t value, const struct unit *units)
{
	struct quantity_text out = {"unlimited"};
	if (value == UNLIMITED)
		return out;
	while (value % units->scale && *units[1].name)
		units++;
	snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", value / units->scale, units->name);
	return out;
}

struct quantity_text size_text(uint64_t bytes)
{
	return bytes ? print(bytes, size_units) : (struct quantity_text){"0B"};
}

struct quantity_text duration_text(uint64_t nanoseconds)
{
	return print(nanoseconds, duration_units);
}
