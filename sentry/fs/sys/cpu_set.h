// The two ways in which /proc and /sys spell a set of the machine's CPUs. Each adds a whole line.
#pragma once

#include "base/buffer.h"

// As "0-2,5".
void cpu_set_add_list(struct buffer *out, const uint64_t *set);
// As "27", with a comma between groups of 32 CPUs.
void cpu_set_add_mask(struct buffer *out, const uint64_t *set);
