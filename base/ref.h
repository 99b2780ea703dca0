// Reference counts that trap on misuse. Not atomic: the owner's lock guards them.
#pragma once

#include "base/log.h"

struct ref {
	uint32_t count;
};

#define REF_ONE ((struct ref){1})

static inline void ref_get(struct ref *ref)
{
	ASSERT(ref->count > 0 && ref->count < UINT32_MAX);
	ref->count++;
}

// True when that was the last reference.
MUST_CHECK static inline bool ref_put(struct ref *ref)
{
	ASSERT(ref->count > 0);
	return --ref->count == 0;
}
