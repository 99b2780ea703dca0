// Socket options. The plain numbers are kept in an array; those that tune a real network, such as keep-alives
// and the congestion control, are checked and reported back, and have nothing to act on.
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/cursor.h"

struct socket;
struct task;

// The numbers that something acts on.
enum option {
	OPTION_REUSE_ADDRESS,
	OPTION_REUSE_PORT,
	OPTION_SEND_BUFFER,
	OPTION_RECEIVE_BUFFER,
	OPTION_LOW_WATER,
	OPTION_URGENT_INLINE,
	OPTION_PASS_CREDENTIALS,
	OPTION_TIMESTAMP,
	OPTION_TIMESTAMP_NANOS,
	OPTION_NO_DELAY,
	OPTION_TCP_CORK,
	OPTION_UDP_CORK,
	OPTION_IPV6_ONLY,
	OPTION_IPV4_FREE_BIND,
	OPTION_IPV4_ERRORS,
	OPTION_IPV4_HOPS,
	OPTION_IPV4_CLASS,
	OPTION_IPV4_SHOW_HOPS,
	OPTION_IPV4_SHOW_CLASS,
	OPTION_IPV4_SHOW_PACKET,
	OPTION_IPV4_SHOW_DESTINATION,
	OPTION_IPV6_ERRORS,
	OPTION_IPV6_HOPS,
	OPTION_IPV6_CLASS,
	OPTION_IPV6_SHOW_HOPS,
	OPTION_IPV6_SHOW_CLASS,
	OPTION_IPV6_SHOW_PACKET,
	OPTION_IPV6_SHOW_DESTINATION,
	OPTION_CAPACITY = 72,
};

struct socket_options {
	int values[OPTION_CAPACITY];
	nanos send_timeout, receive_timeout; // NEVER for none
	bool lingers;
	int linger_seconds;
	bool buffers_chosen; // by the workload, which ends TCP's own sizing
	int device;          // the index of the interface it is bound to, or 0
};

// No option takes more bytes than this.
#define OPTION_SIZE_LIMIT 256

void options_init(struct socket_options *options);
MUST_CHECK int socket_set_option(struct socket *socket, struct task *task, int level, int name,
				 struct cursor value);
// Adds the whole value.
MUST_CHECK int socket_get_option(struct socket *socket, int level, int name, struct buffer *value);
