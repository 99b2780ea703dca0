// The Sentry's side of a connection, for use in fibers. A call is one synchronous round trip on a channel
// whose server thread runs on the caller's CPU. Channels are made on demand, so a slow call delays no other.
// A byte stream carries all calls at once instead (stream_client.h).
//
//	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(OPERATION);
//	buffer_add_string(&call.request, name);
//	int result = wire_call(client, &call);
#pragma once

#include "gofer/wire/bundle.h"

struct wire_client;

// Takes over `fd`, and makes no call yet. NULL if there is no memory.
MUST_CHECK struct wire_client *wire_client_create(int fd, enum wire_transport transport);
// Channels that are made from now on may use slates (slate.h). Failure costs only speed. Call it before any
// workload runs: a hijacked stub could map the descriptor for as long as it is open.
void wire_client_ask_for_slates(struct wire_client *client);

// Work to do while the server is at its own. Only a byte stream runs it, once the request has been sent. It
// must not sleep.
struct wire_meanwhile {
	void (*run)(struct wire_meanwhile *self);
};

struct wire_call {
	int32_t operation;
	struct buffer request;
	struct cursor reply;
	int descriptor;                   // what came with the reply, or -1; keep it with take_fd
	struct wire_bundle *bundle;       // if not NULL, gets what came instead
	struct wire_meanwhile *meanwhile; // or NULL
	struct buffer reply_storage;
};

static inline struct wire_call wire_call_of(int32_t operation)
{
	return (struct wire_call){.operation = operation, .descriptor = -1};
}

// Gives the reply's code, -EMFILE if its descriptor found no room, or -EIO if the server is gone. Sleeps,
// uninterruptibly. Host calls: sendmsg, recvmsg, close, poll, futex, sched_yield; for WIRE_STREAM write, read
// and readv.
MUST_CHECK int wire_call(struct wire_client *client, struct wire_call *call);
void wire_call_release(struct wire_call *call);
#define SCOPED_WIRE_CALL __attribute__((cleanup(wire_call_release)))
