#include "tests/guest/file_fixture.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char base[PATH_MAX];
static char *folder;

int use_grant(void **state)
{
	return getcwd(base, sizeof base) ? 0 : -1;
}

int use_scratch(void **state)
{
	snprintf(base, sizeof base, "/tmp");
	return 0;
}

int enter_new_folder(void **state)
{
	close_range(STDERR_FILENO + 1, ~0U, 0);
	umask(022);
	return asprintf(&folder, "%s/files-XXXXXX", base) > 0 && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	return remove(path);
}

int leave_new_folder(void **state)
{
	int result = chdir(base) | nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	free(folder);
	return result;
}

int open_with_text(const char *path, const char *text)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
	assert_succeeds(fd);
	assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
	return fd;
}

void make_file(const char *path, const char *text)
{
	close(open_with_text(path, text));
}

void assert_file_holds(const char *path, const char *text)
{
	char content[256] = {0};
	int fd = open(path, O_RDONLY);
	assert_succeeds(fd);
	assert_int_equal(read(fd, content, sizeof content - 1), strlen(text));
	assert_string_equal(content, text);
	close(fd);
}

struct stat status_of(const char *path)
{
	struct stat status;
	assert_succeeds(lstat(path, &status));
	return status;
}

void assert_folder_lists(const char *path, const char *names)
{
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, alphasort);
	assert_succeeds(count);
	char listed[256] = "";
	for (int i = 0; i < count; i++) {
		size_t length = strlen(listed);
		assert_true(snprintf(listed + length, sizeof listed - length, "%s ", entries[i]->d_name) > 0);
		free(entries[i]);
	}
	free(entries);
	assert_string_equal(listed, names);
}
