// Turns secrets' values back into their placeholders in what servers send. The list of texts to mask only
// grows, so a value that has been replaced by a newer one stays hidden.
#pragma once

#include "gofer/net/span.h"

// Masks a value as it is, and as it looks anywhere inside base64. 0 or -ENOMEM.
MUST_CHECK int masks_add_secret(const char *value, const char *placeholder);
// Lets Basic credentials come back exactly as the workload sent them. Without this, as when there have been
// too many, the secret in them is still hidden.
void masks_add_credentials(struct span sent, struct span original);

struct mask_pass {
	size_t mask_count;
	struct buffer held; // what may be the start of a match
};

// Masks a stream, however it is cut up. Zeroed means it masks nothing.
struct masker {
	struct mask_pass values, credentials;
};

// With the masks that there are now. True if none of them changes the length.
bool masker_start(struct masker *masker);
// Adds to `out`. A failure sticks in that.
void masker_feed(struct masker *masker, struct span data, bool more_follows, struct buffer *out);
void masker_free(struct masker *masker);

// For a stream that may not be resized. Gives how much of its end may be the start of a value.
size_t masks_overwrite(char *data, size_t size);
