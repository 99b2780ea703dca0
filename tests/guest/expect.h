// cmocka with the headers it needs, and checks on what a call or a child process comes to.
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

// The call gives -1 or MAP_FAILED, and sets this errno.
#define assert_fails(call, error) assert_int_equal((long)(call) == -1 ? errno : 0, error)

// A fork whose child dies of a fault, where cmocka's handlers would have it run the remaining tests. Children
// report through their exit status, and never assert.
pid_t fork_child(void);
// Waits for a child. Gives its exit status, or the negated signal that ended it.
int outcome_of(pid_t child);
// Waits until a thread or a process is asleep in the kernel.
void await_sleep(pid_t id);
