// All that the Sentry does to a descriptor that the caller has lent, as requests. It carries them out itself,
// unless it is in a virtual machine. There it holds a socket of packets in the descriptor's place, and the
// host carries them out at the other end, so that offsets, readiness and errors are still the descriptor's
// own.
//
// A packet is a request and its data, or a reply and its data. Between replies come bells. The first packet
// is the reply to a LENT_DESCRIBE that nobody has sent, which saves a round trip at the start.
#pragma once

#include <sys/stat.h>

#include "base/macros.h"

#define LENT_MAX_DATA (128 * KIB)

enum lent_operation {
	LENT_DESCRIBE, // -> struct lent_description
	LENT_READ,     // `offset` is -1 for the shared one; `detail` has RWF_ flags -> the bytes
	LENT_WRITE,    // the same, and the request has the bytes
	LENT_SEEK,     // to `offset`, from `detail`
	LENT_TRUNCATE, // to `offset`
	LENT_SYNC,     // `detail` says whether only the data
	LENT_POLL,
	LENT_READABLE_BYTES,
	LENT_PIPE_SIZE,
	LENT_TERMINAL_MODES, // -> struct terminal_modes
	LENT_TERMINAL_SIZE,  // -> struct winsize
	LENT_WATCH,          // only to the host: ring whenever readiness changes
};

struct lent_request {
	uint32_t operation;
	int32_t detail;
	int64_t offset;
	uint64_t size; // of the data, whichever way it goes
};

struct lent_reply {
	int64_t result;
	uint64_t bell; // if not 0, this is no reply, and holds EPOLL bits
};

struct lent_description {
	struct stat status;
	int32_t flags;
	bool can_seek, is_terminal;
};

#define LENT_DESCRIBE_REQUEST ((struct lent_request){LENT_DESCRIBE, .size = sizeof(struct lent_description)})
#define LENT_EVENTS (POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM | POLLRDHUP)

// Takes any request; `data` has room for its size. Gives what the host call did, or a negative errno.
MUST_CHECK long lent_perform(int fd, const struct lent_request *request, void *data);
// How many bytes of data come back with that result.
size_t lent_reply_size(const struct lent_request *request, long result);
