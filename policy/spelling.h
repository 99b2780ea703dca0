// Finds the valid word that a mistyped one was most likely meant to be.
#pragma once

#include "base/macros.h"

// Set `typed` and zero the rest.
struct spelling {
	const char *typed;
	char nearest[64]; // empty until something is offered
	size_t distance;
};

// Takes the first `length` bytes of `candidate`.
void spelling_offer(struct spelling *spelling, const char *candidate, size_t length);
// Whether the nearest word is near enough to have been meant.
bool spelling_is_close(const struct spelling *spelling);
