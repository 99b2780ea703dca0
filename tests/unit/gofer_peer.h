// Plays a Sentry that has been taken over: speaks the file gofer's protocol directly. The gofer runs on a
// thread, without its lockdown, so that only its own checks can refuse. It serves this tree, in a temporary
// folder that is the current one:
//
//	outside/canary
//	read/file                  a read grant
//	work/file                  a write grant
//	work/above/kept/file       "kept" is a read grant
//	work/above/kept/open/      a write grant
//	work/settings              a read grant of one file
//	lone/file, lone/sibling    "file" is a write grant
//
// Every file holds ORIGINAL.
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "gofer/fs/gofer.h"
#include "gofer/fs/io.h"

#include <cmocka.h>

#define ORIGINAL "original"

enum test_grant {
	READ,
	WORK,
	KEPT,
	OPEN,
	SETTINGS,
	LONE,
	GRANT_COUNT,
};

struct peer {
	struct fs_gofer gofer;
	int fd; // the connection
	struct buffer request;
	struct cursor reply;
	int descriptor;  // what came with the last reply, or -1; closed by the next call
	uint64_t handle; // from the last successful peer_open
};

extern struct peer peer;

// cmocka fixtures.
int peer_start_on_socket(void **state);
int peer_start_on_stream(void **state);
int peer_stop(void **state);
// Starts the gofer's thread, as the first peer_call does. Fork before that: AddressSanitizer would leave the
// child any lock of its allocator that the thread held.
void peer_serve(void);

// Starts a request, which peer_call sends.
struct buffer *peer_begin(void);
void peer_add_name(uint32_t grant, const char *path);
// Starts a request with a named object.
struct buffer *peer_begin_on(uint32_t grant, const char *path);
int peer_call(int operation);

int peer_open(uint32_t grant, const char *path, uint32_t flags, mode_t mode);
int peer_change(uint32_t grant, const char *path, struct fs_change change);
int peer_make_folder(uint32_t grant, const char *path, mode_t mode);
int peer_remove(uint32_t grant, const char *path, bool is_folder);
int peer_rename(uint32_t grant, const char *from, const char *to, uint32_t flags);
int peer_link(uint32_t from_grant, const char *from, uint32_t to_grant, const char *to);
int peer_set_xattr(uint32_t grant, const char *path, const char *key);
int peer_io(uint64_t handle, struct fs_io io, const void *data);

void write_text(const char *path, const char *text);
void assert_text(const char *path, const char *text);
void assert_missing(const char *path);
mode_t permissions_of(const char *path);
