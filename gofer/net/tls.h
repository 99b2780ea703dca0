// TLS on the two links of an inspected connection, through OpenSSL. Only HTTP/1.1 is offered on either. The
// handshake happens within the first reads and writes.
#pragma once

#include "gofer/net/link.h"
#include "gofer/net/passage.h"

// Call it before lockdown, after authority_start. 0 or -ENOMEM.
MUST_CHECK int tls_start(void);

// Each gives 0 or -ENOMEM, and `passage` must outlast the link.
// Towards the workload, as the passage's target.
MUST_CHECK int tls_accept(struct link *link, const struct passage *passage);
// Towards the server, which gets nothing unless its certificate is for the target and is trusted.
MUST_CHECK int tls_connect(struct link *link, const struct passage *passage);
// Does nothing to a link without TLS.
void tls_end(struct link *link);

// As for a link. A failure of TLS itself is -EPROTO.
MUST_CHECK long tls_read(struct link *link, void *data, size_t size);
MUST_CHECK long tls_write(struct link *link, struct span data);
MUST_CHECK int tls_finish(struct link *link);

bool tls_was_established(const struct link *link);
// Why the server's certificate was refused, or NULL.
const char *tls_distrust(const struct link *link);
