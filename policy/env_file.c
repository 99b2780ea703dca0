#include "policy/env_file.h"

#include <string.h>

#include "base/text.h"
#include "policy/own_file.h"
#include "policy/text_file.h"

#define BLANKS " \t"

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static bool ends_entry(char c)
{
	return c == '\0' || c == '\n' || c == '#';
}

// Up to a stop character or a comment, which starts after a blank; less the blanks at either end.
static void read_plain(const char **at, const char *stops, struct buffer *out)
{
	const char *start = skip_blanks(*at);
	const char *end = start;
	while (*end && !strchr(stops, *end) && !(*end == '#' && end > *at && is_blank(end[-1])))
		end++;
	*at = end;
	while (end > start && is_blank(end[-1]))
		end--;
	buffer_add(out, start, (size_t)(end - start));
}

static int read_quoted(const char **at, struct buffer *out, struct failure *failure)
{
	static const char escapes[] = "nrt\"\\$";
	static const char meanings[] = "\n\r\t\"\\$";
	char quote = **at;
	const char *text = *at + 1;
	for (; *text != quote; text++) {
		if (!*text)
			return refuse(failure, "the quote that opens this value is never closed");
		const char *escape =
			quote == '"' && *text == '\\' && text[1] ? strchr(escapes, text[1]) : NULL;
		buffer_add(out, escape ? &meanings[escape - escapes] : text, 1);
		text += escape != NULL;
	}
	*at = skip_blanks(text + 1);
	return ends_entry(**at) ? 0
				: refuse(failure, "text follows the closing quote; quote the whole value");
}

static int parse_entry(const struct source *source, const char **at)
{
	SCOPED_BUFFER struct buffer name = {0};
	SCOPED_BUFFER struct buffer value = {0};
	if (text_starts_with(*at, "export") && is_blank((*at)[strlen("export")]))
		*at += strlen("export");
	read_plain(at, "=\n", &name);
	if (name.failed)
		return out_of_memory(source->failure);
	if (**at != '=')
		return settings_pass_variable(source, buffer_text(&name));

	const char *start = skip_blanks(++*at);
	if (*start == '"' || *start == '\'') {
		*at = start;
		int error = read_quoted(at, &value, source->failure);
		if (error < 0)
			return error;
	} else {
		read_plain(at, "\n", &value);
	}
	if (value.failed)
		return out_of_memory(source->failure);
	return settings_set_variable(source, buffer_text(&name), buffer_text(&value));
}

int env_text_parse(const struct source *source, const char *text)
{
	for (unsigned line = 1; *text;) {
		const char *at = skip_blanks(text);
		int error = ends_entry(*at) ? 0 : parse_entry(source, &at);
		if (error < 0) {
			failure_prefix(source->failure, "%s:%u", source->origin, line);
			return error;
		}
		at += strcspn(at, "\n");
		for (at += *at != '\0'; text < at; text++)
			line += *text == '\n';
	}
	return 0;
}

static int parse_file(struct source file, char *path, char *text)
{
	return env_text_parse(&file, text);
}

int env_file_load(const struct source *source, const char *path)
{
	return own_file_parse(source, path, parse_file);
}
