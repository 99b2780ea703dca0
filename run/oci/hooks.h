// The hooks of a bundle: programs that are run at points of a container's life, with its state on stdin.
#pragma once

#include "base/clock.h"
#include "run/oci/fields.h"

enum hook_point {
	HOOK_PRESTART,
	HOOK_CREATE_RUNTIME,
	HOOK_CREATE_CONTAINER,
	HOOK_START_CONTAINER, // these alone run inside the sandbox
	HOOK_POSTSTART,
	HOOK_POSTSTOP,
};

struct hook {
	enum hook_point point;
	const char *path;
	struct strings arguments, environment;
	nanos timeout;
};

struct hooks {
	struct hook *items;
	size_t count;
};

extern const struct choice hook_point_names[];

void hooks_parse(struct field object, struct hooks *out);
void hooks_free(struct hooks *hooks);

// Runs a hook to its end. Gives its wait status, -ETIMEDOUT, or why it could not be run.
typedef int hook_runner(const struct hook *hook, int input, int output, void *context);
hook_runner hook_run_on_host;

// Runs those of one point in order, until one fails. `state` is taken over.
MUST_CHECK int hooks_run(const struct hooks *hooks, enum hook_point point, json_t *state, hook_runner *run,
			 void *context, struct failure *failure);
