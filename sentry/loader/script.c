#include "sentry/loader/script.h"

#include <errno.h>
#include <string.h>

#define BLANKS " \t"

bool is_script(const char *head)
{
	return head[0] == '#' && head[1] == '!';
}

int script_line_parse(struct script_line *line, const char *head)
{
	char *text = line->text;
	memcpy(text, head, SCRIPT_LINE_SIZE - 1);
	text[SCRIPT_LINE_SIZE - 1] = '\0';
	char *end = strchrnul(text, '\n');
	*end = '\0';

	char *name = text + 2 + strspn(text + 2, BLANKS);
	char *name_end = name + strcspn(name, BLANKS);
	bool cut_short =
		name_end == text + SCRIPT_LINE_SIZE - 1 && !strchr(BLANKS "\n", head[name_end - text]);
	if (name == name_end || cut_short)
		return -ENOEXEC;

	while (strchr(BLANKS, end[-1]))
		*--end = '\0';
	char *argument = name_end + strspn(name_end, BLANKS);
	line->argument = *argument ? argument : NULL;
	*name_end = '\0';
	line->interpreter = name;
	return 0;
}
