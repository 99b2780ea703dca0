// Base64 on one line, through OpenSSL. Each adds to `out`.
#pragma once

#include "gofer/net/span.h"

void base64_encode(struct span bytes, struct buffer *out);
// False if it is not base64, with its padding.
MUST_CHECK bool base64_decode(struct span text, struct buffer *out);
