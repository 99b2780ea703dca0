// Classic BPF, as far as a seccomp filter may use it. Jumps go only forward, so every program ends.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/macros.h"

bool bpf_is_valid(const struct sock_filter *program, size_t length);
// Whether it ever loads a word of this range of its input.
bool bpf_reads(const struct sock_filter *program, size_t length, size_t offset, size_t size);
// The program must be valid.
uint32_t bpf_run(const struct sock_filter *program, const struct seccomp_data *input);
