// The object "process" of a bundle, which exec takes by itself too, as a job for the Sentry.
#pragma once

#include <sys/ioctl.h>

#include "run/control.h"
#include "run/oci/fields.h"

struct oci_process {
	struct job job;
	bool has_terminal;
	struct winsize console_size;
	bool adjusts_oom_score;
};

extern const struct choice capability_names[];

// The resource limits that it does not name are this process's own. Free out->job either way.
void process_parse(struct field process, struct oci_process *out);
