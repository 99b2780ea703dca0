#include "platform/vm/decompress.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"

static const struct {
	const char *magic, *program;
} formats[] = {
	{"\x1f\x8b", "gzip"},
	{"\xfd\x37\x7a\x58\x5a", "xz"},
	{"\x28\xb5\x2f\xfd", "zstd"},
	{"\x02\x21\x4c\x18", "lz4"},
};

static const char *program_for(struct cursor bytes)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		size_t length = strlen(formats[i].magic);
		if (bytes.left >= length && memcmp(bytes.at, formats[i].magic, length) == 0)
			return formats[i].program;
	}
	return NULL;
}

static int run_filter(const char *program, int in, int out)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	pid_t child;
	int status = -1;
	int error = -posix_spawnp(&child, program, &actions, NULL, (char *[]){(char *)program, "-dc", NULL},
				  (char *[]){NULL});
	posix_spawn_file_actions_destroy(&actions);
	if (error < 0)
		return error == -ENOENT ? -ENOPKG : error;
	waitpid(child, &status, 0);
	return status == 0 ? 0 : -ENOEXEC;
}

int decompress(struct cursor packed, int out)
{
	const char *program = program_for(packed);
	if (!program)
		return -ENOEXEC;
	SCOPED_FD int in = (int)host_result(memfd_create("packed", MFD_CLOEXEC));
	int error = in < 0 ? in : host_write_all(in, packed.at, packed.left);
	if (error == 0)
		error = (int)host_result(lseek(in, 0, SEEK_SET));
	return error < 0 ? error : run_filter(program, in, out);
}

int read_decompressed(const char *path, struct buffer *out)
{
	size_t start = out->length;
	SCOPED_FD int file = (int)host_result(open(path, O_RDONLY | O_CLOEXEC));
	int error = file < 0 ? file : host_read_whole(file, out);
	if (error < 0)
		return error;
	struct cursor content = cursor_over(out->data + start, out->length - start);
	if (!program_for(content))
		return 0;
	SCOPED_FD int plain = (int)host_result(memfd_create("plain", MFD_CLOEXEC));
	error = plain < 0 ? plain : decompress(content, plain);
	buffer_truncate(out, start);
	return error < 0 ? error : host_read_whole(plain, out);
}
