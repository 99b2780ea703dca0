// Reads a DNS query and writes its reply. Only what a stub resolver sends is understood: one question, with a
// name that is not compressed. Pure functions.
#pragma once

#include <arpa/nameser.h>
#include <netinet/in.h>

#include "base/buffer.h"
#include "base/cursor.h"

struct dns_query {
	uint16_t id, flags, type;
	struct cursor question;  // as it was sent; empty if it is malformed
	char name[NS_MAXCDNAME]; // with dots, but none at the end
};

// Gives the ns_r_* code of the reply, which is ns_r_noerror if the name is to be looked up, or -1 for a
// message that deserves no reply.
MUST_CHECK int dns_parse_query(struct cursor message, struct dns_query *out);
// `address` may be NULL. It is given only if the query asks for an IPv4 address.
void dns_write_reply(const struct dns_query *query, ns_rcode code, const struct in_addr *address,
		     struct buffer *out);
