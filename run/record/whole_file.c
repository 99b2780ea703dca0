#include "run/record/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd_alias.h"
#include "base/host.h"
#include "run/record/outlet.h"

static int open_directly(struct whole_file *file, int fd)
{
	if (fd < 0)
		return host_error();
	*file = (struct whole_file){.is_open = true, .folder = -1, .fd = fd};
	return 0;
}

int whole_file_open(struct whole_file *file, const char *path)
{
	if (descriptor_named(path) >= 0)
		return open_directly(file, fcntl(descriptor_named(path), F_DUPFD_CLOEXEC, 3));
	struct stat status;
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
		return open_directly(file, open(path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));

	const char *name = strrchr(path, '/') + 1;
	if (!*name || strlen(name) > NAME_MAX)
		return *name ? -ENAMETOOLONG : -EISDIR;
	SCOPED_MEM char *folder_path = mem_strndup(path, (size_t)(name - path));
	SCOPED_FD int folder =
		folder_path ? (int)host_result(open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC)) : -ENOMEM;
	if (folder < 0)
		return folder;
	SCOPED_FD int fd = (int)host_result(openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
	if (fd < 0 && fd != -EOPNOTSUPP)
		return fd;
	if (unlinkat(folder, name, 0) < 0 && errno != ENOENT)
		return host_error();
	*file = (struct whole_file){.is_open = true, .folder = take_fd(&folder), .fd = take_fd(&fd)};
	snprintf(file->name, sizeof file->name, "%s", name);
	return 0;
}

static int link_into_place(const struct whole_file *file)
{
	struct fd_alias unnamed = fd_alias_of(file->fd);
	unlinkat(file->folder, file->name, 0);
	return (int)host_result(linkat(AT_FDCWD, unnamed.text, file->folder, file->name, AT_SYMLINK_FOLLOW));
}

static int write_and_rename(const struct whole_file *file, const struct buffer *content)
{
	char draft[48];
	snprintf(draft, sizeof draft, ".sentryrun-%d.tmp", getpid());
	SCOPED_FD int fd =
		(int)host_result(openat(file->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
	if (fd < 0)
		return fd;
	int error = host_write_all(fd, content->data, content->length);
	if (error == 0)
		error = (int)host_result(renameat(file->folder, draft, file->folder, file->name));
	if (error < 0)
		unlinkat(file->folder, draft, 0);
	return error;
}

static int write_content(const struct whole_file *file, const struct buffer *content)
{
	if (content->failed)
		return -ENOMEM;
	if (file->fd < 0)
		return write_and_rename(file, content);
	int error = host_write_all(file->fd, content->data, content->length);
	return error == 0 && file->folder >= 0 ? link_into_place(file) : error;
}

int whole_file_write(struct whole_file *file, const struct buffer *content)
{
	int error = write_content(file, content);
	host_close(&file->fd);
	host_close(&file->folder);
	file->is_open = false;
	return error;
}
