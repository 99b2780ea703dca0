// The names of Unix sockets. One table holds both kinds: a path by its inode, an abstract name by its bytes.
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/net/unix.h"

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
// An automatic name is a NUL and five hexadecimal digits.
#define AUTOMATIC_DIGITS 5
#define AUTOMATIC_NAMES (1U << (4 * AUTOMATIC_DIGITS))

static struct hash_table names;

static bool is_valid(const struct socket_name *name)
{
	return name->length > PATH_OFFSET && name->length <= sizeof(name->local) && name->family == AF_UNIX;
}

// The NUL that ends it may lie just past sun_path.
static const char *path_of(const struct socket_name *name)
{
	return name->bytes + PATH_OFFSET;
}

static uint64_t hash_of(const struct inode *inode, const struct socket_name *name, int type)
{
	return inode ? hash_u64((uintptr_t)inode) : hash_bytes(name->bytes, name->length, type);
}

// By `inode`, or by the abstract name if that is NULL. Each type has abstract names of its own.
static struct unix_socket *look_up(const struct inode *inode, const struct socket_name *name, int type)
{
	hash_for_each_match(bound, &names, hash_of(inode, name, type), struct unix_socket, by_name) {
		if (bound->inode != inode)
			continue;
		if (inode || (bound->socket.type == type && bound->name.length == name->length &&
			      memcmp(bound->name.bytes, name->bytes, name->length) == 0))
			return bound;
	}
	return NULL;
}

static void enter(struct unix_socket *socket, const struct socket_name *name)
{
	socket->name = *name;
	socket->registered = true;
	hash_insert(&names, &socket->by_name, hash_of(socket->inode, name, socket->socket.type));
}

static bool is_named(const struct unix_socket *socket)
{
	return socket->name.length > PATH_OFFSET || socket->binding;
}

static int bind_abstract(struct unix_socket *socket, const struct socket_name *name)
{
	if (look_up(NULL, name, socket->socket.type))
		return -EADDRINUSE;
	enter(socket, name);
	return 0;
}

static int bind_automatically(struct unix_socket *socket)
{
	static unsigned next;
	if (is_named(socket))
		return 0;
	struct socket_name name = {.bytes = {0}, .length = PATH_OFFSET + 1 + AUTOMATIC_DIGITS};
	name.family = AF_UNIX;
	for (unsigned tries = 0; tries < AUTOMATIC_NAMES; tries++) {
		snprintf(name.local.sun_path + 1, AUTOMATIC_DIGITS + 1, "%05x", next++ % AUTOMATIC_NAMES);
		if (bind_abstract(socket, &name) == 0)
			return 0;
	}
	return -ENOSPC;
}

static int bind_path(struct unix_socket *socket, struct task *task, struct socket_name name)
{
	SCOPED_PATH struct path path = {0};
	mode_t mode = file_inode(socket->socket.file)->attributes.mode;
	socket->binding = true;
	int error = path_make(location_at_cwd(task, path_of(&name)), mode, 0, &path);
	socket->binding = false;
	if (error)
		return error == -EEXIST ? -EADDRINUSE : error;

	size_t end = PATH_OFFSET + strlen(path_of(&name));
	memset(name.bytes + end, 0, sizeof(name.bytes) - end);
	name.length = end + 1;
	socket->inode = inode_get(path_inode(&path));
	enter(socket, &name);
	return 0;
}

int unix_bind(struct socket *socket, struct task *task, const struct socket_name *name)
{
	if (name->length == PATH_OFFSET && name->family == AF_UNIX)
		return bind_automatically(unix_of(socket));
	if (!is_valid(name) || is_named(unix_of(socket)))
		return -EINVAL;
	return path_of(name)[0] ? bind_path(unix_of(socket), task, *name)
				: bind_abstract(unix_of(socket), name);
}

int unix_name_for_credentials(struct unix_socket *socket)
{
	return socket_option(&socket->socket, OPTION_PASS_CREDENTIALS) ? bind_automatically(socket) : 0;
}

int unix_find(struct task *task, const struct socket_name *name, int type, struct socket **out)
{
	if (!is_valid(name))
		return -EINVAL;
	SCOPED_PATH struct path path = {0};
	if (path_of(name)[0]) {
		int error = path_lookup(location_at_cwd(task, path_of(name)), 0, &path);
		if (!error)
			error = inode_permit(task, path_inode(&path), W_OK);
		if (error)
			return error;
	}
	struct unix_socket *found = look_up(path.dentry ? path_inode(&path) : NULL, name, type);
	if (!found)
		return -ECONNREFUSED;
	if (found->socket.type != type)
		return -EPROTOTYPE;
	*out = socket_get(&found->socket);
	return 0;
}

void unix_unbind(struct unix_socket *socket)
{
	if (socket->registered)
		hash_remove(&names, &socket->by_name);
	socket->registered = false;
	inode_put(TAKE(socket->inode));
}
