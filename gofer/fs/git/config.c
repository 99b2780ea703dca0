#include "gofer/fs/git/config.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t"

static bool is_line_end(const char *at)
{
	return !at[0] || at[0] == '\n' || (at[0] == '\r' && at[1] == '\n');
}

static const char *next_line(const char *at)
{
	at = strchrnul(at, '\n');
	return *at ? at + 1 : at;
}

static const char *read_word(const char *at, const char *also, struct buffer *out)
{
	for (; *at && (isalnum((unsigned char)*at) || strchr(also, *at)); at++)
		buffer_add_u8(out, (uint8_t)tolower((unsigned char)*at));
	return at;
}

// These three give the end of what they read, or NULL.
static const char *read_subsection(const char *at, struct buffer *out)
{
	if (*at++ != '"')
		return NULL;
	buffer_add_u8(out, '.');
	for (; *at != '"'; at++) {
		at += *at == '\\';
		if (is_line_end(at))
			return NULL;
		buffer_add_u8(out, (uint8_t)*at);
	}
	return at + 1;
}

static const char *read_section(struct config_reader *reader, const char *at)
{
	reader->header = at;
	buffer_reset(&reader->section);
	at = read_word(at + 1, "-.", &reader->section);
	if (!reader->section.length)
		return NULL;
	if (strspn(at, BLANKS))
		at = read_subsection(at + strspn(at, BLANKS), &reader->section);
	if (!at || *at++ != ']')
		return NULL;
	reader->header_length = (size_t)(at - reader->header);
	const char *rest = at + strspn(at, BLANKS);
	return is_line_end(rest) || *rest == '#' || *rest == ';' ? next_line(rest) : at;
}

static const char *read_value(const char *at, struct buffer *out)
{
	static const char escapes[] = "tbn\\\"", escaped[] = "\t\b\n\\\"";
	bool quoted = false;
	size_t length = 0; // without the blanks at its end
	for (; !is_line_end(at) && (quoted || (*at != '#' && *at != ';')); at++) {
		if (*at == '\r')
			return NULL;
		if (!quoted && strchr(BLANKS, *at)) {
			buffer_add(out, at, out->length ? 1 : 0);
			continue;
		}
		if (*at == '"') {
			quoted = !quoted;
		} else if (*at != '\\') {
			buffer_add(out, at, 1);
		} else if (*++at && strchr(escapes, *at)) {
			buffer_add(out, &escaped[strchr(escapes, *at) - escapes], 1);
		} else if (*at != '\n' || !at[1]) {
			// A last line that goes on would swallow whatever is added after it.
			return NULL;
		}
		length = out->length;
	}
	buffer_truncate(out, length);
	return quoted ? NULL : next_line(at);
}

static const char *read_setting(struct config_reader *reader, const char *at)
{
	if (!reader->header || !isalpha((unsigned char)*at))
		return NULL;
	buffer_reset(&reader->key);
	buffer_reset(&reader->value);
	buffer_printf(&reader->key, "%s.", buffer_text(&reader->section));
	at = read_word(at, "-", &reader->key);
	at += strspn(at, BLANKS);
	if (*at == '=')
		return read_value(at + 1, &reader->value);
	buffer_add_text(&reader->value, "true");
	return is_line_end(at) ? next_line(at) : NULL;
}

bool config_next(struct config_reader *reader)
{
	if (reader->failed || !*reader->at)
		return false;
	const char *at = reader->at + strspn(reader->at, BLANKS);
	if (is_line_end(at) || *at == '#' || *at == ';') {
		reader->kind = CONFIG_OTHER;
		at = next_line(at);
	} else {
		reader->kind = *at == '[' ? CONFIG_SECTION : CONFIG_SETTING;
		at = *at == '[' ? read_section(reader, at) : read_setting(reader, at);
	}
	reader->failed = !at || reader->section.failed || reader->key.failed || reader->value.failed;
	if (reader->failed)
		return false;
	reader->start = reader->at;
	reader->at = at;
	return true;
}

bool config_next_setting(struct config_reader *reader)
{
	while (config_next(reader)) {
		if (reader->kind == CONFIG_SETTING)
			return true;
	}
	return false;
}

void config_reader_free(struct config_reader *reader)
{
	buffer_free(&reader->section);
	buffer_free(&reader->key);
	buffer_free(&reader->value);
}
