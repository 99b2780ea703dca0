// The commands of sentryrun-oci. Each gives the status to exit with, or a negative errno and a failure. The
// first operand is the container's id, where there is one.
#pragma once

#include "run/oci/arguments.h"
#include "run/oci/config.h"
#include "run/oci/state.h"

typedef int oci_command(const struct arguments *arguments, struct failure *failure);

oci_command oci_create, oci_run;
oci_command oci_start, oci_kill, oci_pause, oci_resume, oci_delete;
oci_command oci_exec;
oci_command oci_state, oci_list, oci_ps;
oci_command oci_spec, oci_features;

// The steps that several of them share.

// With its hooks.
MUST_CHECK int container_start(struct state *state, const struct config *config, struct failure *failure);
// Ends it if it runs, removes all that there is of it, and runs its last hooks.
MUST_CHECK int container_destroy(struct state *state, struct failure *failure);
// Its context is the container's state.
hook_runner hook_run_inside;

MUST_CHECK int print_text(const struct buffer *text, struct failure *failure);
// Takes over `value`.
MUST_CHECK int print_json(json_t *value, struct failure *failure);
