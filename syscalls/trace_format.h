// How the tracer spells arguments and results. What comes from the workload is escaped and cut short.
#pragma once

#include "base/buffer.h"

struct task;

// `letter` is one of the formats of syscalls/table/all.def; `count` is the length of a run of bytes.
void trace_add_argument(struct buffer *line, struct task *task, char letter, uint64_t value, uint64_t count);
void trace_add_result(struct buffer *line, long result, bool is_address);
