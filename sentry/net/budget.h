// The memory that all the sockets of a sandbox hold in their queues. Once it is spent, a queue takes more
// only while it is nearly empty, so that every connection still makes progress.
#pragma once

#include "base/macros.h"

// What a datagram, or a stream's ancillary data, counts for beyond its bytes.
#define RECORD_OVERHEAD 768

void budget_charge(size_t bytes);
void budget_refund(size_t bytes);
// How much a queue may hold now, if it could hold `wanted` with memory to spare.
size_t budget_limit(size_t wanted);
