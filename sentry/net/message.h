// One call to send or receive: its bytes, its address and its ancillary data.
#pragma once

#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cursor.h"
#include "sentry/mm/io.h"

// A socket address of any family. The bytes past `length` are zero.
struct socket_name {
	union {
		sa_family_t family;
		struct sockaddr_un local;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_nl netlink;
		char bytes[sizeof(struct sockaddr_storage)];
	};
	socklen_t length;
};

struct message {
	struct io *io;
	int flags;               // MSG_*
	struct socket_name name; // where it goes or came from; may be empty

	// Sending.
	struct cursor control;

	// Receiving.
	struct uaddr control_address;
	size_t control_room, control_used;
	int result_flags;

	// The progress of the call.
	size_t moved;
	size_t peeked;            // how far into a stream MSG_PEEK has come
	bool complete;            // it has met a boundary that one call does not cross
	struct ucred sender;      // a pid of 0 if unknown
	struct rights *rights;    // owned, until a queue takes them
	struct socket *congested; // a reference to the socket whose full queue a send waits for
};

// One item of the ancillary data of a send.
struct control_item {
	int level, type;
	struct cursor data;
};

// Takes the next item: 1, 0 at the end, or -EINVAL.
MUST_CHECK int control_next(struct cursor *control, struct control_item *out);

// Each hands the receiver one item, cut short with MSG_CTRUNC if it does not fit.
void message_add_control(struct message *message, int level, int type, const void *data, size_t size);
void message_add_control_int(struct message *message, int level, int type, int value);
void message_add_sender(struct message *message, struct ucred sender);
// How many bytes of data one more item could have.
size_t message_control_room(const struct message *message);

// What stands for credentials that are not known.
#define UNKNOWN_SENDER ((struct ucred){0, 65534, 65534})
