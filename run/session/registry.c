#include "run/session/registry.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "run/changes/disk.h"

static bool is_valid_name(const char *name)
{
	static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-";
	size_t length = strspn(name, allowed);
	return length > 0 && length <= SESSION_NAME_MAX && !name[length] && name[0] != '.' && name[0] != '-';
}

int session_name_check(const char *name, struct failure *failure)
{
	if (is_valid_name(name))
		return 0;
	return refuse(
		failure,
		"\"%s\" cannot name a session: use up to %d letters, digits and _.- with no . or - first",
		escaped(name).text, SESSION_NAME_MAX);
}

int session_folder_open(bool create, struct failure *failure)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");
	bool has_runtime = runtime && runtime[0] == '/';
	SCOPED_MEM char *path = has_runtime ? mem_printf("%s/sentryrun", runtime)
					    : mem_printf("/tmp/sentryrun-%u", (unsigned)geteuid());
	if (!path)
		return out_of_memory(failure);
	if (create && has_runtime)
		mkdir(runtime, 0700);
	int made = create ? (int)host_result(mkdir(path, 0700)) : 0;
	SCOPED_FD int folder = (int)host_result(open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
	if (folder < 0) {
		failure_set(failure,
			    "cannot keep sessions in %s: %s; set XDG_RUNTIME_DIR to a folder of your own",
			    escaped(path).text, strerror(made < 0 && made != -EEXIST ? -made : -folder));
		return folder;
	}
	struct stat status;
	if (fstat(folder, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 077))
		return refuse(
			failure,
			"cannot keep sessions in %s, which is not yours alone; give it mode 700, or set "
			"XDG_RUNTIME_DIR to a folder of your own",
			escaped(path).text);
	return take_fd(&folder);
}

// By way of the descriptor, so that it names the folder that was checked, however long its path is.
static struct sockaddr_un address_of(int folder, const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder, name);
	return address;
}

bool session_peer_is_owner(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static int dial(int folder, const char *name)
{
	struct sockaddr_un address = address_of(folder, name);
	SCOPED_FD int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0)
		return host_error();
	return session_peer_is_owner(connection) ? take_fd(&connection) : -EACCES;
}

// Needs the folder's lock, without which a socket that is bound but not yet listening would look dead.
static int dial_or_remove(int folder, const char *name)
{
	int connection = dial(folder, name);
	struct stat status;
	if (connection != -ECONNREFUSED)
		return connection;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(status.st_mode))
		unlinkat(folder, name, 0);
	return -ENOENT;
}

int session_connect(int folder, const char *name)
{
	int connection = dial(folder, name);
	if (connection != -ECONNREFUSED)
		return connection;
	flock(folder, LOCK_EX);
	connection = dial_or_remove(folder, name);
	flock(folder, LOCK_UN);
	return connection;
}

static int bind_and_listen(int folder, const char *name)
{
	int rival = dial_or_remove(folder, name);
	host_close(&rival);
	struct sockaddr_un address = address_of(folder, name);
	SCOPED_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	// The mode of an unbound socket becomes that of its file.
	if (listener < 0 || fchmod(listener, 0600) < 0 ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return host_error();
	return take_fd(&listener);
}

int session_listen(int folder, const char *name)
{
	if (flock(folder, LOCK_EX) < 0)
		return host_error();
	int listener = bind_and_listen(folder, name);
	flock(folder, LOCK_UN);
	return listener;
}

void session_unlist(int folder, const char *name)
{
	unlinkat(folder, name, 0);
}

struct last_words_name {
	char text[SESSION_NAME_MAX + 2];
};

static struct last_words_name last_words_of(const char *name)
{
	struct last_words_name file;
	snprintf(file.text, sizeof(file.text), ".%s", name);
	return file;
}

void session_leave_last_words(int folder, const char *name, const struct buffer *words)
{
	unlinkat(folder, last_words_of(name).text, 0);
	if (disk_write(folder, last_words_of(name).text, words) < 0)
		unlinkat(folder, last_words_of(name).text, 0);
}

void session_take_last_words(int folder, const char *name, struct buffer *out)
{
	if (disk_read(folder, last_words_of(name).text, MIB, out) == 0)
		unlinkat(folder, last_words_of(name).text, 0);
}

int session_names(int folder, struct strings *out)
{
	struct dirent **entries;
	int count = (int)host_result(scandirat(folder, ".", &entries, NULL, NULL));
	if (count < 0)
		return count;
	int error = 0;
	for (int i = 0; i < count; i++) {
		if (error == 0 && is_valid_name(entries[i]->d_name))
			error = strings_add(out, entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	strings_sort_unique(out);
	return error;
}
