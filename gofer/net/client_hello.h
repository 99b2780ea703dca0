// Finds the server name in the first message of a TLS connection, which is then passed on untouched. OpenSSL
// could only read it as the start of a handshake of its own, at the cost of a session for each connection.
#pragma once

#include "gofer/net/span.h"
#include "policy/hostname.h"

#define TLS_HANDSHAKE_RECORD 22
#define TLS_MAJOR_VERSION 3
// With the headers of its records.
#define CLIENT_HELLO_MAX (64 * KIB)

enum hello_result {
	HELLO_INCOMPLETE,
	HELLO_MALFORMED, // or too long, or with two names
	HELLO_UNNAMED,
	HELLO_NAMED,
};

// `input` is all that the client has sent. The message may be spread over any number of records.
enum hello_result client_hello_parse(struct span input, struct hostname *name);
