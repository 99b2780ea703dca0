#include "tests/unit/gofer_peer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/wire/stream.h"
#include "tests/unit/temporary_tree.h"

struct peer peer;

static char folder[PATH_MAX];
static struct grant grants[GRANT_COUNT];
static struct file_policy policy = {.grants = grants, .count = GRANT_COUNT};
static pthread_t server;
static bool is_serving;
static int server_fd;
static struct wire_frame frame;

void write_text(const char *path, const char *text)
{
	SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	assert_int_equal(host_write_all(fd, text, strlen(text)), 0);
}

void assert_text(const char *path, const char *text)
{
	char found[64] = "";
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_int_equal(read(fd, found, sizeof found - 1), strlen(text));
	assert_string_equal(found, text);
}

void assert_missing(const char *path)
{
	struct stat status;
	assert_int_equal(host_result(lstat(path, &status)), -ENOENT);
}

mode_t permissions_of(const char *path)
{
	struct stat status;
	assert_int_equal(lstat(path, &status), 0);
	return status.st_mode & ALLPERMS;
}

static void make_tree(void)
{
	static const char *const folders[] = {
		"outside", "read", "work", "work/above", "work/above/kept", "work/above/kept/open", "lone"};
	static const char *const files[] = {"outside/canary",       "read/file",     "work/file",
					    "work/above/kept/file", "work/settings", "lone/file",
					    "lone/sibling"};
	umask(0);
	assert_int_equal(temporary_tree_make(P_tmpdir, folder), 0);
	assert_int_equal(chdir(folder), 0);
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		assert_int_equal(mkdir(folders[i], 0755), 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		write_text(files[i], ORIGINAL);
}

static void set_grant(enum test_grant index, const char *path, enum grant_access access, bool is_folder)
{
	grants[index] = (struct grant){
		.path = mem_printf("%s/%s", folder, path), .access = access, .is_folder = is_folder};
}

static void *serve(void *unused)
{
	wire_serve(server_fd, peer.gofer.transport, fs_gofer_serve, &peer.gofer);
	host_close(&server_fd);
	return NULL;
}

void peer_serve(void)
{
	if (!is_serving)
		assert_int_equal(pthread_create(&server, NULL, serve, NULL), 0);
	is_serving = true;
}

static int start(enum wire_transport transport)
{
	make_tree();
	set_grant(READ, "read", GRANT_READ, true);
	set_grant(WORK, "work", GRANT_WRITE, true);
	set_grant(KEPT, "work/above/kept", GRANT_READ, true);
	set_grant(OPEN, "work/above/kept/open", GRANT_WRITE, true);
	set_grant(SETTINGS, "work/settings", GRANT_READ, false);
	set_grant(LONE, "lone/file", GRANT_WRITE, false);

	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	peer = (struct peer){.fd = ends[0], .descriptor = -1};
	server_fd = ends[1];
	is_serving = false;
	return fs_gofer_open(&peer.gofer, &policy, transport, 0);
}

int peer_start_on_socket(void **state)
{
	return start(WIRE_SOCKET);
}

int peer_start_on_stream(void **state)
{
	return start(WIRE_STREAM);
}

int peer_stop(void **state)
{
	host_close(&peer.descriptor);
	peer_serve();
	shutdown(peer.fd, SHUT_RDWR);
	pthread_join(server, NULL);
	host_close(&peer.fd);
	fs_gofer_close(&peer.gofer);
	buffer_free(&peer.request);
	for (size_t i = 0; i < GRANT_COUNT; i++)
		mem_free(grants[i].path);
	return temporary_tree_remove(folder);
}

struct buffer *peer_begin(void)
{
	buffer_reset(&peer.request);
	buffer_add_u32(&peer.request, 0);
	return &peer.request;
}

void peer_add_name(uint32_t grant, const char *path)
{
	buffer_add_u32(&peer.request, grant);
	buffer_add_string(&peer.request, path);
}

struct buffer *peer_begin_on(uint32_t grant, const char *path)
{
	buffer_add_u64(peer_begin(), 0);
	peer_add_name(grant, path);
	buffer_add_u64(&peer.request, 0);
	return &peer.request;
}

static void call_on_stream(int operation)
{
	struct stream_reader reader = {.fd = peer.fd};
	struct stream_header header;
	assert_int_equal(wire_stream_send(peer.fd, 0, operation, &peer.request), 0);
	assert_int_equal(wire_stream_read_header(&reader, &header), 0);
	assert_int_equal(wire_stream_read(&reader, frame.body, header.frame.length), 0);
	frame.header = header.frame;
}

int peer_call(int operation)
{
	peer_serve();
	host_close(&peer.descriptor);
	if (peer.gofer.transport == WIRE_STREAM) {
		call_on_stream(operation);
	} else {
		assert_int_equal(wire_send(peer.fd, operation, &peer.request, -1), 0);
		assert_int_equal(wire_receive(peer.fd, &frame, &peer.descriptor), 0);
	}
	peer.reply = wire_body(&frame);
	return frame.header.code;
}

int peer_open(uint32_t grant, const char *path, uint32_t flags, mode_t mode)
{
	peer_begin();
	peer_add_name(grant, path);
	buffer_add_u64(&peer.request, 0);
	buffer_add_u32(&peer.request, flags);
	buffer_add_u32(&peer.request, mode);
	int result = peer_call(FS_OPEN);
	if (cursor_take(&peer.reply, sizeof(struct fs_attributes)))
		peer.handle = cursor_u64(&peer.reply);
	return result;
}

int peer_change(uint32_t grant, const char *path, struct fs_change change)
{
	buffer_add(peer_begin_on(grant, path), &change, sizeof change);
	return peer_call(FS_CHANGE);
}

int peer_make_folder(uint32_t grant, const char *path, mode_t mode)
{
	peer_begin();
	peer_add_name(grant, path);
	buffer_add_u32(&peer.request, mode);
	return peer_call(FS_MAKE_FOLDER);
}

int peer_remove(uint32_t grant, const char *path, bool is_folder)
{
	peer_begin();
	peer_add_name(grant, path);
	buffer_add_u8(&peer.request, is_folder);
	return peer_call(FS_REMOVE);
}

int peer_rename(uint32_t grant, const char *from, const char *to, uint32_t flags)
{
	peer_begin();
	peer_add_name(grant, from);
	peer_add_name(grant, to);
	buffer_add_u32(&peer.request, flags);
	return peer_call(FS_RENAME);
}

int peer_link(uint32_t from_grant, const char *from, uint32_t to_grant, const char *to)
{
	peer_begin_on(from_grant, from);
	peer_add_name(to_grant, to);
	return peer_call(FS_LINK);
}

int peer_set_xattr(uint32_t grant, const char *path, const char *key)
{
	buffer_add_string(peer_begin_on(grant, path), key);
	buffer_add_blob(&peer.request, "value", strlen("value"));
	buffer_add_u32(&peer.request, 0);
	return peer_call(FS_SET_XATTR);
}

int peer_io(uint64_t handle, struct fs_io io, const void *data)
{
	buffer_add_u64(peer_begin(), handle);
	buffer_add(&peer.request, &io, sizeof io);
	buffer_add(&peer.request, data, fs_io_input_size(&io));
	return peer_call(FS_IO);
}
