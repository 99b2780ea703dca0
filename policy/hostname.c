#include "policy/hostname.h"

#include <string.h>

static bool is_label(const char *label, size_t length)
{
	return length > 0 && length <= HOSTNAME_LABEL_MAX && label[0] != '-' && label[length - 1] != '-';
}

// Resolvers read 2130706433, 127.1 and 0x7f000001 as addresses.
static bool is_number(const char *label)
{
	if (strncmp(label, "0x", 2) == 0)
		return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
	return label[strspn(label, "0123456789")] == '\0';
}

bool hostname_parse(const char *text, size_t length, struct hostname *out)
{
	if (length > 0 && text[length - 1] == '.')
		length--;
	if (length > HOSTNAME_MAX)
		return false;

	struct hostname name = {0};
	size_t label = 0;
	for (size_t i = 0; i < length; i++) {
		char c = text[i];
		if (c >= 'A' && c <= 'Z')
			c += 'a' - 'A';
		name.text[i] = c;
		if (c == '.' && is_label(name.text + label, i - label))
			label = i + 1;
		else if (!(c >= 'a' && c <= 'z') && !(c >= '0' && c <= '9') && c != '-' && c != '_')
			return false;
	}
	if (!is_label(name.text + label, length - label) || is_number(name.text + label))
		return false;
	*out = name;
	return true;
}

bool hostname_equal(const struct hostname *a, const struct hostname *b)
{
	return strcmp(a->text, b->text) == 0;
}

bool hostname_is_below(const struct hostname *name, const struct hostname *parent)
{
	size_t length = strlen(name->text);
	size_t parent_length = strlen(parent->text);
	if (length <= parent_length)
		return false;
	const char *tail = name->text + length - parent_length;
	return tail[-1] == '.' && strcmp(tail, parent->text) == 0;
}
