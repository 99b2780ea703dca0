// The life of a task: run the workload, answer its call or its fault, deliver its signals, and again.
// Private to sentry/task.
#pragma once

#include "sentry/task/init.h"

void task_loop_set_dispatcher(syscall_dispatcher *dispatch);
// The body of a task's fiber. It takes over `argument`, a reference to the task.
void task_loop(void *argument);
