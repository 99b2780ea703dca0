#include "policy/own_file.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/text_file.h"

int own_file_read(const struct source *source, const char *name, size_t limit, char **path,
		  struct buffer *text)
{
	int error = source_expand_path(source, name, path);
	if (error == 0)
		error = text_file_read_up_to(*path, limit, text, source->failure);
	if (error == 0 && strings_add(&source->settings->files.own_files, *path) < 0)
		return out_of_memory(source->failure);
	return error;
}

int own_file_parse(const struct source *source, const char *name,
		   int (*parse)(struct source file, char *path, char *text))
{
	SCOPED_MEM char *path = NULL;
	SCOPED_BUFFER struct buffer text = {0};
	int error = own_file_read(source, name, TEXT_FILE_MAX, &path, &text);
	if (error < 0)
		return error;
	struct escaped origin = escaped(name);
	struct source file = *source;
	file.origin = origin.text;
	file.parent = source;
	return parse(file, path, text.data ? text.data : (char[]){""});
}
