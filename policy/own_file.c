#include "policy/own_file.h"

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
