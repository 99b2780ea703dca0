// A bundle's config.json, checked and turned into what a run needs. Parsing looks at no file. What a sandbox
// cannot honour is refused by its name; keys that we do not know are passed over, as the specification
// demands.
#pragma once

#include "policy/settings.h"
#include "run/oci/hooks.h"
#include "run/oci/namespaces.h"
#include "run/oci/process.h"
#include "run/oci/resources.h"

#define OCI_VERSION "1.1.0"
#define CONFIG_NAME "config.json"
#define CONFIG_MAX_BYTES (16 * MIB)

struct config {
	json_t *document;         // the other members point into it
	struct settings settings; // with the container
	struct oci_process process;
	struct strings secrets; // the variables that hold them, which the process does not get
	struct strings shallow_binds;
	struct namespaces namespaces;
	struct resources resources;
	struct hooks hooks;
};

enum config_part {
	CONFIG_WHOLE,
	CONFIG_HOOKS, // much quicker, since no profile is compiled
};

// `bundle` is an absolute path. `out` starts zeroed; free it either way.
MUST_CHECK int config_parse(const char *text, const char *bundle, enum config_part part, struct config *out,
			    struct failure *failure);
// Parses a process that is to run in that container, under its seccomp profile and without its secrets.
MUST_CHECK int config_parse_process(const struct config *config, json_t *process, struct oci_process *out,
				    struct failure *failure);
void config_free(struct config *config);
#define SCOPED_CONFIG __attribute__((cleanup(config_free)))
