// The certificates that are trusted: by the gofer for the servers that it inspects, and by the workload. Only
// certificates are taken from a file, so a key that lies beside one never gets inside.
#pragma once

#include <openssl/x509.h>

#include "base/failure.h"
#include "policy/network.h"
#include "policy/trust_file.h"

// Reads the host's bundle. Call it before lockdown, and after authority_start if that is called at all.
MUST_CHECK int trust_start(const struct network_policy *policy, struct failure *failure);

// For verifying servers, so without the run's own authority. It takes a twentieth of a second to make.
MUST_CHECK X509_STORE *trust_make_store(void);
// A failure sticks in `out`.
void trust_write_file(enum trust_file file, struct buffer *out);
