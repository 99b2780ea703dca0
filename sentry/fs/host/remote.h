// A lent descriptor that has stayed on the host of a virtual machine: the asking side of lent.h.
#pragma once

#include "sentry/fs/host/stream.h"

MUST_CHECK int remote_first_description(int fd, struct lent_description *out);
// As host_stream_call. While one call waits on the host, others on the same descriptor sleep.
MUST_CHECK long remote_call(struct host_stream *stream, const struct lent_request *request, void *data,
			    bool may_wait);
// Neither of these sleeps.
uint32_t remote_readiness(struct host_stream *stream);
MUST_CHECK int remote_watch(struct host_stream *stream);
