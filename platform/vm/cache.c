#include "platform/vm/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/text.h"

#define UNUSED_SECONDS (7 * 24 * 60 * 60)
// The folder may be a symlink to one that holds more, so only files with this ending are ever removed.
#define ENDING ".sr-boot"
#define UNFINISHED "unfinished" ENDING
#define LOCK_TRIES 250
#define LOCK_PAUSE_MICROSECONDS 20000
#define FNV_START UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

// It makes up to three levels, as in .cache/sentryrun/vm, and so never a home that is missing.
static void make_folders(char *path, int levels)
{
	char *slash = strrchr(path, '/');
	if (mkdir(path, 0700) == 0 || errno != ENOENT || levels == 1 || !slash)
		return;
	*slash = '\0';
	make_folders(path, levels - 1);
	*slash = '/';
	mkdir(path, 0700);
}

int cache_open(const char *path)
{
	SCOPED_MEM char *copy = mem_strdup(path);
	if (copy)
		make_folders(copy, 3);
	SCOPED_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	bool is_ours = folder >= 0 && fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
		       !(status.st_mode & (S_IWGRP | S_IWOTH));
	return is_ours ? take_fd(&folder) : -1;
}

// Unlike the hashes of base/, this one is the same in every process.
static uint64_t identify(const char *const *sources)
{
	uint64_t hash = FNV_START;
	for (; *sources; sources++) {
		struct stat status = {0};
		stat(*sources, &status);
		uint64_t facts[] = {status.st_ino, (uint64_t)status.st_size, (uint64_t)status.st_mtim.tv_sec,
				    (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
		for (size_t i = 0; i < sizeof facts; i++)
			hash = (hash ^ (uint8_t)(facts[i / 8] >> i % 8 * 8)) * FNV_PRIME;
	}
	return hash;
}

static int open_entry(int cache, const char *name)
{
	int fd = (int)host_result(openat(cache, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
	if (fd >= 0)
		futimens(fd, NULL);
	return fd;
}

static void remove_unused(int cache)
{
	DIR *entries = fdopendir(openat(cache, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		struct stat status;
		if (text_ends_with(entry->d_name, ENDING) &&
		    fstatat(cache, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode) && status.st_mtime < time(NULL) - UNUSED_SECONDS)
			unlinkat(cache, entry->d_name, 0);
	}
	if (entries)
		closedir(entries);
}

// Call it with the folder locked.
static int store(int cache, const char *name, int (*make)(void *, int), void *context)
{
	remove_unused(cache);
	unlinkat(cache, UNFINISHED, 0);
	SCOPED_FD int fd =
		(int)host_result(openat(cache, UNFINISHED, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	int error = fd < 0 ? fd : make(context, fd);
	if (error == 0 && (fsync(fd) < 0 || renameat(cache, UNFINISHED, cache, name) < 0))
		error = host_error();
	if (error < 0)
		unlinkat(cache, UNFINISHED, 0);
	return error < 0 ? error : open_entry(cache, name);
}

static int make_in_memory(const char *name, int (*make)(void *, int), void *context)
{
	SCOPED_FD int fd = (int)host_result(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	int error = fd < 0 ? fd : make(context, fd);
	if (error == 0)
		error = (int)host_result(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK));
	return error < 0 ? error : take_fd(&fd);
}

// Lets one of many sandboxes that start together do the work. That one may be stopped meanwhile, and any job
// that can read the folder can lock it, so the wait is bounded.
static bool lock(int cache)
{
	for (int i = 0; flock(cache, LOCK_EX | LOCK_NB) < 0; i++) {
		if (errno != EWOULDBLOCK || i == LOCK_TRIES)
			return false;
		usleep(LOCK_PAUSE_MICROSECONDS);
	}
	return true;
}

int cache_get(int cache, const char *kind, const char *const *sources, int (*make)(void *context, int out),
	      void *context)
{
	char name[64];
	snprintf(name, sizeof name, "%s-%016" PRIx64 ENDING, kind, identify(sources));
	int fd = cache < 0 ? -EBADF : open_entry(cache, name);
	if (fd == -ENOENT && lock(cache)) {
		fd = open_entry(cache, name);
		if (fd == -ENOENT)
			fd = store(cache, name, make, context);
		flock(cache, LOCK_UN);
	}
	return fd < 0 && fd != -ENOPKG ? make_in_memory(name, make, context) : fd;
}
