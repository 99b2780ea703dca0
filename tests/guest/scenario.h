// Tests that change their process for good (handlers, ids, limits, filters). Each runs in a child of its own.
#pragma once

#include <stdbool.h>
#include <unistd.h>

#include "tests/guest/expect.h"

// Any process or thread of a scenario may check. One that fails says so and exits with status 1.
#define CHECK(condition) scenario_check(condition, #condition, __FILE__, __LINE__)
#define CHECK_FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))
void scenario_check(bool holds, const char *condition, const char *file, int line);

// An entry in cmocka's list, for a `void body(void)`.
#define SCENARIO(body) \
	((struct CMUnitTest){.name = #body, .test_func = scenario_run, .initial_state = (body)})
void scenario_run(void **body);

// A child that runs `body` and exits with 0. It is killed if its parent ends first.
pid_t child_running(void (*body)(void));
// A body for one.
_Noreturn void sleep_for_ever(void);
