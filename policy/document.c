#include "policy/document.h"

#include <string.h>

#include "base/escape.h"

#define SPACES " \t\n"

// `text` is at an opening quote. A string that never closes ends with its line.
static size_t string_length(const char *text)
{
	size_t length = 1;
	while (text[length] && text[length] != '"' && text[length] != '\n')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length + (text[length] == '"');
}

static unsigned count_lines(const char *from, const char *to)
{
	unsigned lines = 0;
	for (; from < to; from++)
		lines += *from == '\n';
	return lines;
}

// 0 if no comment starts here, and SIZE_MAX if it never ends.
static size_t comment_length(const char *text)
{
	if (text[0] == '#' || (text[0] == '/' && text[1] == '/'))
		return strcspn(text, "\n");
	if (text[0] != '/' || text[1] != '*')
		return 0;
	for (size_t i = 2; text[i]; i++)
		if (text[i] == '*' && text[i + 1] == '/')
			return i + 2;
	return SIZE_MAX;
}

// Turns comments and trailing commas into spaces, which moves nothing. `*at` ends at any fault.
static int make_strict(char **at, struct failure *failure)
{
	int depth = 0;
	char previous = ',';
	char *open_comma = NULL;
	while (*(*at += strspn(*at, SPACES))) {
		size_t comment = comment_length(*at);
		if (comment == SIZE_MAX)
			return refuse(failure, "this comment is never closed with */");
		if (comment) {
			for (; comment > 0; comment--, ++*at)
				**at = **at == '\n' ? '\n' : ' ';
			continue;
		}
		char current = **at;
		if ((current == '[' || current == '{') && ++depth > DOCUMENT_MAX_DEPTH)
			return refuse(failure, "nested deeper than the limit of %d levels",
				      DOCUMENT_MAX_DEPTH);
		if (current == ']' || current == '}') {
			depth--;
			if (open_comma)
				*open_comma = ' ';
		}
		open_comma = current == ',' && !strchr(",[{:", previous) ? *at : NULL;
		previous = current;
		*at += current == '"' ? string_length(*at) : 1;
	}
	return 0;
}

static int explain(const json_error_t *error, struct failure *failure)
{
	const char *near = strstr(error->text, " near '");
	if (json_error_code(error) == json_error_duplicate_key && near)
		return refuse(failure, "repeated key %s", escaped(near + strlen(" near ")).text);
	if (json_error_code(error) == json_error_null_character)
		return refuse(failure, "a string may not hold \\u0000");
	if (json_error_code(error) == json_error_invalid_utf8)
		return refuse(failure, "this is not UTF-8; save the file as UTF-8");
	return refuse(failure, "not valid JSON: %s", escaped(error->text).text);
}

int document_parse(char *text, struct node *root, struct failure *failure)
{
	char *at = text;
	int result = make_strict(&at, failure);
	if (result < 0) {
		root->line = 1 + count_lines(text, at);
		return result;
	}
	const char *start = text + strspn(text, SPACES);
	*root = (struct node){.line = 1 + count_lines(text, start), .text = start};
	if (!*start)
		return refuse(failure, "the file is empty");
	if (strncmp(start, "```", strlen("```")) == 0)
		return refuse(failure, "the text is in a Markdown fence; remove the lines with ```");

	json_error_t error;
	root->value = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
	if (root->value)
		return 0;
	root->line = error.line > 0 ? (unsigned)error.line : 1;
	return explain(&error, failure);
}

// The text is valid JSON from here on.
static const char *skip_value(const char *text)
{
	for (int depth = 0; depth > 0 || !strchr(",]}", *text);) {
		depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
		text += *text == '"' ? string_length(text) : 1;
	}
	return text;
}

bool node_next_child(const struct node *parent, struct node *child)
{
	bool first = !child->text;
	struct node next = {.index = first ? 0 : child->index + 1};
	if (json_is_object(parent->value)) {
		next.member = first ? json_object_iter(parent->value)
				    : json_object_iter_next(parent->value, child->member);
		next.key = json_object_iter_key(next.member);
		next.value = json_object_iter_value(next.member);
	} else {
		next.value = json_array_get(parent->value, next.index);
	}
	if (!next.value)
		return false;

	const struct node *before = first ? parent : child;
	next.text = (first ? parent->text : skip_value(child->text)) + 1;
	next.text += strspn(next.text, SPACES);
	if (next.key) {
		next.text += string_length(next.text);
		next.text += strspn(next.text, SPACES ":");
	}
	next.line = before->line + count_lines(before->text, next.text);
	*child = next;
	return true;
}
