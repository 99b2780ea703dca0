// Shortcuts: a syscall site that traps often is rewritten to jump into the stub instead, which saves a
// signal.
//
// One instruction shortly before the syscall becomes a jump to a trampoline. The rest of the code, the
// syscall instruction included, stays as it was, so any other way of reaching the site still traps. Nothing
// is trusted to this: it only changes how the workload asks.
#pragma once

#include <stdint.h>

struct task;

// `site` is the address after the syscall instruction. Does nothing to code that it does not recognise.
// Sleeps.
void shortcut_install(struct task *task, uint64_t site, uint64_t number);
// If the task stopped inside a trampoline, moves it to the same point of the original code, where signal
// handlers and unwinders expect it. Sleeps.
void shortcut_step_out(struct task *task);
