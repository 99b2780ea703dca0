// Telling the host of changes to an address space.
#pragma once

#include "platform/platform.h"
#include "sentry/mm/area.h"

// The change that creates a mapping. Its backing must outlive the change.
struct memory_change host_map_change(const struct mapping *mapping, bool populate);
struct memory_change host_map_protect(uint64_t start, uint64_t end, int protection);
struct memory_change host_map_advice(uint64_t start, uint64_t end, int advice);

// Applies the changes in one batch. Sleeps.
MUST_CHECK int host_map_apply(struct context *context, const struct memory_change *changes, size_t count);
