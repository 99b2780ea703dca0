// AppArmor profiles and SELinux labels, which a sandbox does not apply. Engines set them unasked, so each
// gets a warning in the log rather than a refusal.
#pragma once

#include <jansson.h>

// Each takes NULL.
void labels_warn(const char *profile, const char *label);
void labels_warn_of_process(const json_t *process);
void labels_warn_of_bundle(const json_t *document);
