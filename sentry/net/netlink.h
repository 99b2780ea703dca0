// Netlink sockets, for NETLINK_ROUTE alone. They list the interfaces, addresses and routes, and refuse to
// change them. A reply is queued at once, whole.
#pragma once

#include "sentry/net/socket.h"

MUST_CHECK int netlink_create(int type, int protocol, struct socket **out);

// ---- Between the files of this kind.

struct netlink_request {
	struct nlmsghdr header;
	struct cursor payload;
	uint32_t port; // of the socket that asks
};

static inline bool netlink_is_dump(const struct netlink_request *request)
{
	return request->header.nlmsg_flags & NLM_F_DUMP;
}

// Starts a message of the reply with its fixed part, and gives where it starts, for netlink_end.
size_t netlink_begin(struct buffer *reply, const struct netlink_request *request, int type, const void *fixed,
		     size_t size);
void netlink_end(struct buffer *reply, size_t start);
// Adds the messages that answer a request, or gives a negative errno.
MUST_CHECK int netlink_route_answer(const struct netlink_request *request, struct buffer *reply);
