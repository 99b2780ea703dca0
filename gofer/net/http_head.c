#include "gofer/net/http_head.h"

#include <ctype.h>

#include "base/decimal.h"

#define VERSION_START "HTTP/1."
#define VERSION_LENGTH (sizeof(VERSION_START "1") - 1)
#define STATUS_DIGITS 3

bool http_is_token_character(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("!#$%&'*+-.^_`|~", character));
}

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

enum http_parse_result http_take_line(struct span *input, bool strictly, struct span *content)
{
	const char *end = memchr(input->at, '\n', input->length);
	struct span line = {input->at, end ? (size_t)(end - input->at) : input->length};
	bool has_return = line.length && line.at[line.length - 1] == '\r';
	line.length -= has_return;
	for (size_t i = 0; strictly && i < line.length; i++)
		if (iscntrl((unsigned char)line.at[i]) && line.at[i] != '\t')
			return HTTP_MALFORMED;
	if (!end)
		return HTTP_INCOMPLETE;
	*input = span_from(*input, (size_t)(end + 1 - input->at));
	*content = line;
	return strictly && !has_return ? HTTP_MALFORMED : HTTP_PARSED;
}

bool http_parse_field(struct span content, struct http_field *out)
{
	out->name = span_take_until(&content, ":");
	for (size_t i = 0; i < out->name.length; i++)
		if (!http_is_token_character(out->name.at[i]))
			return false;
	if (!out->name.length || !span_skip(&content, ':'))
		return false;
	while (content.length && is_blank(content.at[0]))
		content = span_from(content, 1);
	while (content.length && is_blank(content.at[content.length - 1]))
		content.length--;
	out->value = content;
	return true;
}

static enum http_parse_result parse_fields(struct span *input, bool strictly, struct http_head *out)
{
	for (out->field_count = 0;; out->field_count++) {
		const char *start = input->at;
		struct span content;
		enum http_parse_result result = http_take_line(input, strictly, &content);
		if (result != HTTP_PARSED || content.length == 0)
			return result;
		if (out->field_count == HTTP_FIELDS_MAX)
			return HTTP_MALFORMED;
		struct http_field *field = &out->fields[out->field_count];
		*field = (struct http_field){{start, 0}, content, {start, (size_t)(input->at - start)}};
		if ((strictly || !is_blank(content.at[0])) && !http_parse_field(content, field))
			return HTTP_MALFORMED;
	}
}

static bool parse_version(struct span version, struct http_head *out)
{
	if (version.length != VERSION_LENGTH || memcmp(version.at, VERSION_START, VERSION_LENGTH - 1) != 0)
		return false;
	out->is_old = version.at[VERSION_LENGTH - 1] == '0';
	return out->is_old || version.at[VERSION_LENGTH - 1] == '1';
}

// Also for a line that has only begun, so that another protocol is refused at once.
static bool take_method(struct span *line, struct http_head *out)
{
	struct span method = span_take_until(line, " \r\n");
	if (method.length > HTTP_METHOD_MAX)
		return false;
	for (size_t i = 0; i < method.length; i++)
		if (!isupper((unsigned char)method.at[i]) && method.at[i] != '-' && method.at[i] != '_')
			return false;
	*(char *)mempcpy(out->method, method.at, method.length) = '\0';
	return true;
}

static bool parse_request_line(struct span line, struct http_head *out)
{
	if (!take_method(&line, out) || !out->method[0] || !span_skip(&line, ' '))
		return false;
	out->target = span_take_until(&line, " \t#");
	return out->target.length && span_skip(&line, ' ') && parse_version(line, out);
}

static bool parse_status_line(struct span line, struct http_head *out)
{
	if (!parse_version(span_take_until(&line, " "), out) || !span_skip(&line, ' '))
		return false;
	struct span digits = span_take_until(&line, " ");
	uint64_t status;
	if (digits.length != STATUS_DIGITS || !decimal_parse(digits.at, digits.length, UINT64_MAX, &status))
		return false;
	out->status = (unsigned)status;
	return true;
}

static enum http_parse_result parse(struct span input, bool is_request, struct http_head *out)
{
	struct span rest = {input.at, min_size(input.length, HTTP_HEAD_MAX)};
	// Old clients send an empty line after a body.
	while (span_starts(rest, "\r\n"))
		rest = span_from(rest, 2);
	struct span start = rest, line;
	out->first_line.at = rest.at;
	if (is_request ? !take_method(&start, out)
		       : memcmp(rest.at, VERSION_START, min_size(rest.length, VERSION_LENGTH - 1)) != 0)
		return HTTP_MALFORMED;

	enum http_parse_result result = http_take_line(&rest, is_request, &line);
	out->first_line.length = (size_t)(rest.at - out->first_line.at);
	if (result == HTTP_PARSED && !(is_request ? parse_request_line : parse_status_line)(line, out))
		return HTTP_MALFORMED;
	if (result == HTTP_PARSED)
		result = parse_fields(&rest, is_request, out);
	out->size = (size_t)(rest.at - input.at);
	return result == HTTP_INCOMPLETE && input.length >= HTTP_HEAD_MAX ? HTTP_MALFORMED : result;
}

enum http_parse_result http_parse_request(struct span input, struct http_head *out)
{
	return parse(input, true, out);
}

enum http_parse_result http_parse_reply(struct span input, struct http_head *out)
{
	return parse(input, false, out);
}

bool http_name_resembles(struct span name, const char *word)
{
	if (name.length != strlen(word))
		return false;
	for (size_t i = 0; i < name.length; i++)
		if (name.at[i] == '_' ? word[i] != '-' : strncasecmp(name.at + i, word + i, 1) != 0)
			return false;
	return true;
}

size_t http_find_field(const struct http_head *head, const char *name, struct span *value)
{
	size_t count = 0;
	for (size_t i = 0; i < head->field_count; i++) {
		if (span_is(head->fields[i].name, name)) {
			*value = head->fields[i].value;
			count++;
		}
	}
	return count;
}
