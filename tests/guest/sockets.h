// What the tests of sockets share. Every address here is on the loopback, and belongs to a socket of the
// test.
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "tests/guest/expect.h"

struct name {
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_storage storage;
	};
	socklen_t length;
};

// `address` is IPv4 or IPv6 text, and `port` is in network order.
struct name name_from_text(const char *address, in_port_t port);
struct name name_of_socket(int fd);
// On a free port.
int bound_socket(const char *address, int type);
int connect_to_socket(int fd, int target);
// A TCP connection.
void connected_pair(int *client, int *server);

void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);
// What poll reports now; and the same, once one of `wanted` holds.
int events_now(int fd);
int events_after(int fd, short wanted);
void send_text(int fd, const char *text, int flags);
void expect_text(int fd, const char *text, int flags);
