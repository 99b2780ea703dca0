// A second thread that takes a share of one task at a time, on a CPU that would otherwise wait for it.
#pragma once

#include <stdbool.h>

typedef void second_work(void *argument);

// Asks it to call `work` on this CPU, and returns at once. False if it is taken or cannot be had; otherwise
// second_dismiss must follow.
bool second_ask(int cpu, second_work *work, void *argument);
// Waits until `work` has returned. If it has not begun, it never will.
void second_dismiss(void);
