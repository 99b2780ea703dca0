// Where distributions install their kernels.
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/text.h"
#include "platform/vm/kernel.h"

#define KERNEL_MODULES_FOLDER "/lib/modules"

// Those for guests boot faster.
static int rank(const char *path)
{
	bool is_for_guests = strstr(path, "-cloud") || strstr(path, "-kvm") || strstr(path, "-virt");
	return (access(path, R_OK) == 0 ? 2 : 0) + is_for_guests;
}

static const char *choose(const glob_t *found)
{
	const char *best = NULL;
	for (size_t i = 0; i < found->gl_pathc; i++) {
		const char *path = found->gl_pathv[i];
		if (strstr(path, "rescue"))
			continue;
		if (!best || rank(path) > rank(best) ||
		    (rank(path) == rank(best) && strverscmp(path, best) > 0))
			best = path;
	}
	return best;
}

int kernel_find(char **path, struct failure *failure)
{
	glob_t found = {0};
	glob("/boot/vmlinuz-*", 0, NULL, &found);
	glob(KERNEL_MODULES_FOLDER "/*/vmlinuz", GLOB_APPEND, NULL, &found);
	const char *best = choose(&found);
	int error = 0;
	if (!best)
		error = refuse(failure, "no kernel is installed; install linux-image-cloud-amd64 (Debian) or "
					"linux-image-virtual (Ubuntu), or name one with --vm-kernel");
	else if (access(best, R_OK) < 0)
		error = refuse(
			failure,
			"this user may not read %s; have root run `chmod a+r` on it, or name a copy with "
			"--vm-kernel",
			escaped(best).text);
	else if (!(*path = mem_strdup(best)))
		error = out_of_memory(failure);
	globfree(&found);
	return error;
}

// A package that was merely unpacked has them beside its boot folder. What lies beside any other folder, as
// /tmp/lib does, may be anybody's.
int kernel_list_module_folders(const char *path, struct strings *out)
{
	SCOPED_MEM char *folder = mem_strndup(path, (size_t)(strrchr(path, '/') - path));
	if (!folder)
		return -ENOMEM;
	int root = text_ends_with(folder, "/boot") ? (int)(strlen(folder) - strlen("/boot")) : 0;
	if (root && (strings_adopt(out, mem_printf("%.*s" KERNEL_MODULES_FOLDER, root, folder)) < 0 ||
		     strings_adopt(out, mem_printf("%.*s/usr" KERNEL_MODULES_FOLDER, root, folder)) < 0))
		return -ENOMEM;
	return strings_add(out, KERNEL_MODULES_FOLDER);
}
