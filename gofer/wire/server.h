// A gofer's side of a connection. Each channel has a thread, pinned to the CPU that the client asked for, so
// the handler runs on several threads at once and may block. A byte stream has one thread for each call
// that is under way, up to a bound; beyond that it is not read.
#pragma once

#include "gofer/wire/bundle.h"

#define WIRE_MAX_CHANNELS 64
#define WIRE_MAX_STREAM_CALLS 32

struct wire_request {
	int32_t operation;
	struct cursor body;  // a private copy of untrusted bytes
	struct buffer reply; // starts empty; dropped if the result is an errno
	int descriptor;      // starts as -1; sent with the reply if the result is no errno, and then closed
	struct wire_bundle bundle; // the same, in place of `descriptor`; only on a socket
};

// Gives the reply's code.
typedef int wire_handler(void *context, struct wire_request *request);

// Serves `fd` on this thread until the client goes away (0) or breaks the protocol (a negative errno). Other
// channels may still be at work then, so the process should exit. SIGPIPE must be ignored for WIRE_STREAM.
// Host calls: socketpair, read, sendmsg, write, close, sched_setaffinity, and those of pthreads.
int wire_serve(int fd, enum wire_transport transport, wire_handler *handler, void *context);
// Lets the client have slates. Host calls: memfd_create, ftruncate, fcntl, futex, sched_yield.
void wire_allow_slates(void);
// The client may be done with a descriptor before the thread that sent it has closed its own copy. This waits
// for those threads.
void wire_await_passed_descriptors(void);
