// The network.* and secrets.* keys and their flags. Each adds one value to the settings, or says what is
// wrong with it; the caller adds the origin to the failure.
#pragma once

#include "policy/options.h"

#define DENY_FILE_MAX (256 * MIB)

MUST_CHECK int settings_add_allow(const struct source *source, const char *text);
// From host, methods and paths.
MUST_CHECK int settings_add_allow_object(const struct source *source, const struct field_value *values);
MUST_CHECK int settings_add_private(const struct source *source, const char *text);
// A rule, or @FILE with one on each line.
MUST_CHECK int settings_add_denied_host(const struct source *source, const char *text);
MUST_CHECK int settings_add_resolver(const struct source *source, const char *text);
MUST_CHECK int settings_add_pin(const struct source *source, const char *name, const char *address);
MUST_CHECK int settings_add_pin_flag(const struct source *source, const char *text);
MUST_CHECK int settings_add_trust(const struct source *source, const char *text);
MUST_CHECK int settings_add_published(const struct source *source, const char *text);
MUST_CHECK int settings_add_socket(const struct source *source, const char *text);
MUST_CHECK int settings_set_net_rate(const struct source *source, const char *text);
MUST_CHECK int settings_set_upload(const struct source *source, const char *text);

// NAME@HOST[:PORT]. For a secret that is known already, it adds the host.
MUST_CHECK int settings_add_secret_flag(const struct source *source, const char *text);
// From hosts, env, file, plaintext and placeholder. It replaces a secret of that name.
MUST_CHECK int settings_add_secret(const struct source *source, const char *name,
				   const struct field_value *values);
// Allows the hosts of every secret. Call it once, when all settings have been read. 0 or -ENOMEM.
MUST_CHECK int network_allow_secret_hosts(struct network_policy *network);
