// The certificate authority of one run. Its key is made in this process and never leaves it, so nothing that
// it signed is worth anything afterwards.
#pragma once

#include <openssl/x509.h>

#include "policy/host_rule.h"

// 0 or -ENOMEM.
MUST_CHECK int authority_start(void);
// NULL if it was not started.
X509 *authority_certificate(void);

// The key of every certificate that it issues.
EVP_PKEY *authority_server_key(void);
// A certificate for a single host, borrowed until the next call. NULL if there is no memory.
X509 *authority_issue(const struct host_rule *host);
