// The object "linux.resources" of a bundle. Memory, CPU and tasks become the sandbox's own limits, which hold
// with or without a cgroup. Those and the rest also become settings for the cgroup.
#pragma once

#include "policy/limits.h"
#include "run/oci/fields.h"

struct cgroup_setting {
	int version;
	char *file, *value; // the file's name starts with its controller's
	char *required_by;  // the field that nothing else can honour; NULL if the setting may fail
};

struct resources {
	const char *cgroups_path; // "" for none
	struct cgroup_setting *settings;
	size_t setting_count;
};

// `section` is "linux". Where `limits` has a lower value already, that stays.
void resources_parse(struct field section, struct resources *out, struct limits *limits);
void resources_free(struct resources *resources);
