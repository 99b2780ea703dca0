#include "tests/guest/sockets.h"

#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_MILLISECONDS 60000

struct name name_from_text(const char *address, in_port_t port)
{
	struct name name = {.storage = {0}};
	int family = strchr(address, ':') ? AF_INET6 : AF_INET;
	void *bytes = family == AF_INET ? (void *)&name.ipv4.sin_addr : &name.ipv6.sin6_addr;
	assert_int_equal(inet_pton(family, address, bytes), 1);
	name.any.sa_family = family;
	name.ipv4.sin_port = port;
	name.length = family == AF_INET ? sizeof(name.ipv4) : sizeof(name.ipv6);
	return name;
}

struct name name_of_socket(int fd)
{
	struct name name = {.storage = {0}, .length = sizeof(name.storage)};
	assert_int_equal(getsockname(fd, &name.any, &name.length), 0);
	return name;
}

int bound_socket(const char *address, int type)
{
	struct name name = name_from_text(address, 0);
	int fd = socket(name.any.sa_family, type, 0);
	assert_int_equal(bind(fd, &name.any, name.length), 0);
	return fd;
}

int connect_to_socket(int fd, int target)
{
	struct name name = name_of_socket(target);
	return connect(fd, &name.any, name.length);
}

void connected_pair(int *client, int *server)
{
	int listener = bound_socket("127.0.0.1", SOCK_STREAM);
	assert_int_equal(listen(listener, 1), 0);
	*client = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(connect_to_socket(*client, listener), 0);
	*server = accept(listener, NULL, NULL);
	assert_true(*server >= 0);
	close(listener);
}

void set_option(int fd, int level, int name, int value)
{
	assert_int_equal(setsockopt(fd, level, name, &value, sizeof(value)), 0);
}

int get_option(int fd, int level, int name)
{
	int value = -1;
	socklen_t length = sizeof(value);
	assert_int_equal(getsockopt(fd, level, name, &value, &length), 0);
	return value;
}

int events_now(int fd)
{
	struct pollfd entry = {fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP, 0};
	assert_true(poll(&entry, 1, 0) >= 0);
	return entry.revents;
}

int events_after(int fd, short wanted)
{
	struct pollfd entry = {fd, wanted, 0};
	assert_int_equal(poll(&entry, 1, PATIENCE_MILLISECONDS), 1);
	return events_now(fd);
}

void send_text(int fd, const char *text, int flags)
{
	assert_int_equal(send(fd, text, strlen(text), flags | MSG_NOSIGNAL), strlen(text));
}

void expect_text(int fd, const char *text, int flags)
{
	char got[256] = {0};
	assert_int_equal(recv(fd, got, sizeof(got) - 1, flags), strlen(text));
	assert_string_equal(got, text);
}
