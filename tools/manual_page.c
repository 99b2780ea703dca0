// Turns a page of docs/ into a manual page: manual_page NAME SECTION DATE SOURCE SUMMARY < PAGE.md
//
// It is here so that installing needs no package beyond the build's, and reads only the Markdown that those
// pages use: headings, paragraphs, lists, tables, fenced code, `code`, **bold**, *emphasis* and links. A
// table becomes a list, which fits any terminal.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_COLUMNS 16

struct page {
	enum {
		BETWEEN_BLOCKS,
		IN_TEXT,
		IN_TABLE,
		IN_CODE
	} block;
	bool in_code_span;
	char font; // of the text outside code spans: R, B or I
	char *header, *columns[MAX_COLUMNS];
	size_t column_count;
};

// In code, what groff would make typographic has to stay ASCII, so that it can be pasted.
static void put_character(char character, bool is_code)
{
	static const char special[] = "\\-'`~^\"";
	static const char *const names[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti", "\\(ha", "\\(dq"};
	const char *found = strchr(special, character);
	if (found && (is_code || character == '\\'))
		fputs(names[found - special], stdout);
	else
		putchar(character);
}

// Gives what follows the target of the link, which is shown if it lies on the web.
static const char *put_link_target(const char *target)
{
	size_t length = strcspn(target, ")");
	if (text_starts_with(target, "http"))
		printf(" <%.*s>", (int)length, target);
	return target + length + (target[length] == ')');
}

static bool opens_link(const char *text)
{
	const char *end = strchr(text, ']');
	return *text == '[' && (!end || end[1] == '(');
}

static void put_words(struct page *page, const char *text)
{
	fputs("\\&", stdout);
	while (*text) {
		if (*text == '`') {
			page->in_code_span = !page->in_code_span;
			printf("\\f%c", page->in_code_span ? 'B' : page->font);
			text++;
		} else if (!page->in_code_span && *text == '*') {
			bool is_bold = text[1] == '*';
			page->font = (char)(page->font != 'R' ? 'R' : is_bold ? 'B' : 'I');
			printf("\\f%c", page->font);
			text += 1 + is_bold;
		} else if (!page->in_code_span && text_starts_with(text, "](")) {
			text = put_link_target(text + 2);
		} else if (!page->in_code_span && opens_link(text)) {
			text++;
		} else {
			text += text_starts_with(text, "\\|");
			put_character(*text++, page->in_code_span);
		}
	}
}

static void put_text(struct page *page, const char *text)
{
	put_words(page, text);
	putchar('\n');
}

static void put_label(struct page *page, const char *text)
{
	put_words(page, text);
	puts(":");
}

static size_t split_row(char *row, char *cells[MAX_COLUMNS])
{
	size_t count = 0;
	for (char *start = row + 1, *at = start; *at && count < MAX_COLUMNS; at++) {
		if (*at != '|' || at[-1] == '\\')
			continue;
		char *end = at;
		while (end > start && end[-1] == ' ')
			end--;
		*end = '\0';
		cells[count++] = start + strspn(start, " ");
		start = at + 1;
	}
	return count;
}

static void put_row(struct page *page, char *row)
{
	if (page->block != IN_TABLE) {
		free(page->header);
		page->header = strdup(row);
		page->column_count = page->header ? split_row(page->header, page->columns) : 0;
		page->block = IN_TABLE;
		return;
	}
	char *cells[MAX_COLUMNS];
	size_t count = row[strspn(row, "|-: ")] ? split_row(row, cells) : 0;
	for (size_t i = 0; i < count && i < page->column_count; i++) {
		if (i > 0 && !*cells[i])
			continue;
		fputs(i == 0 ? ".TP\n" : count > 2 ? ".br\n" : "", stdout);
		if (i > 0 && count > 2)
			put_label(page, page->columns[i]);
		put_text(page, cells[i]);
	}
}

static void put_code(struct page *page, const char *line)
{
	if (text_starts_with(line + strspn(line, " "), "```")) {
		fputs(page->block == IN_CODE ? ".EE\n.RE\n" : ".PP\n.RS 4\n.EX\n", stdout);
		page->block = page->block == IN_CODE ? BETWEEN_BLOCKS : IN_CODE;
		return;
	}
	fputs("\\&", stdout);
	for (; *line; line++)
		put_character(*line, true);
	putchar('\n');
}

static void put_prose(struct page *page, const char *line)
{
	size_t digits = strspn(line, "0123456789");
	if (text_starts_with(line, "- ")) {
		fputs(".IP \\(bu 2\n", stdout);
		line += 2;
	} else if (digits && digits < 3 && text_starts_with(line + digits, ". ")) {
		printf(".IP %.*s 4\n", (int)digits + 1, line);
		line += digits + 2;
	} else if (page->block != IN_TEXT) {
		fputs(".PP\n", stdout);
	}
	page->block = IN_TEXT;
	put_text(page, line + strspn(line, " "));
}

static void put_heading(struct page *page, char *line)
{
	size_t level = strspn(line, "#");
	for (char *at = line; level <= 2 && *at; at++)
		*at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
	fputs(level <= 2 ? ".SH " : ".SS ", stdout);
	for (const char *at = line + level + 1; *at; at++)
		if (*at != '`')
			put_character(*at, true);
	putchar('\n');
	page->block = BETWEEN_BLOCKS;
}

static void put_line(struct page *page, char *line)
{
	if (page->block == IN_CODE || text_starts_with(line + strspn(line, " "), "```"))
		put_code(page, line);
	else if (!*line || text_starts_with(line, "!["))
		page->block = BETWEEN_BLOCKS;
	else if (*line == '#' && line[strspn(line, "#")] == ' ')
		put_heading(page, line);
	else if (*line == '|')
		put_row(page, line);
	else
		put_prose(page, line);
}

int main(int argc, char **argv)
{
	if (argc != 6) {
		fputs("usage: manual_page NAME SECTION DATE SOURCE SUMMARY < PAGE.md\n", stderr);
		return 2;
	}
	struct page page = {.font = 'R'};
	printf(".nr HY 0\n.ds AD l\n.TH \"%s\" %s %s \"%s\"\n.ad l\n", argv[1], argv[2], argv[3], argv[4]);
	printf(".SH NAME\n%s \\- %s\n", argv[1], argv[5]);
	char *line = NULL;
	for (size_t size = 0; getline(&line, &size, stdin) >= 0;) {
		line[strcspn(line, "\r\n")] = '\0';
		put_line(&page, line);
	}
	free(line);
	free(page.header);
	return fflush(stdout) != 0 || ferror(stdout);
}
