// What the user asked for, gathered from policy files and flags: checked and in one spelling, but with no
// default applied and nothing looked up on the host. A zeroed struct asks for nothing.
#pragma once

#include "base/failure.h"
#include "base/strings.h"
#include "policy/files.h"
#include "policy/limits.h"
#include "policy/network.h"

#define SETTINGS_MAX_PATHS 512
#define SETTINGS_MAX_VALUES 10000

enum path_use {
	PATH_READ,
	PATH_STAGE,
	PATH_WRITE,
	PATH_SCRATCH,
};

// Paths are absolute, but may still hold ".." and symlinks.
struct path_request {
	enum path_use use;
	enum grant_role role; // a policy has one home and one image at most
	char *path;           // on the host; NULL for scratch
	char *at;             // inside; NULL for the path's own place
	bool optional;
	bool noexec;
	char *origin; // the flag, or the file, line and key
	// Found out when the policy is resolved.
	bool is_missing; // and optional
	bool is_placed;  // not a repeat
};

struct file_settings {
	struct strings deny, undeny, protect, unprotect; // globs; those for host paths are absolute
	struct strings git_keys;                         // for a made-up ~/.gitconfig
	struct strings own_files;                        // what the run reads or writes for itself
	char *changes, *learn;                           // absolute, or NULL
	unsigned policy_files;                           // how many were read
};

enum denials_mode {
	DENIALS_IF_FAILED, // and stderr is a terminal
	DENIALS_LIVE,
	DENIALS_END,
	DENIALS_OFF,
	DENIALS_BY_COMMAND, // what the first means for a session that is started at a terminal
};

struct container;

struct vm_settings {
	bool is_wanted;
	bool has_accel, is_emulated;
	char *kernel; // NULL for a packaged one
};

struct settings {
	struct path_request *paths;
	size_t path_count;
	struct file_settings files;
	struct network_policy network;
	struct strings passed_variables; // NAME
	struct strings set_variables;    // NAME=VALUE, one for each name
	struct limits limits;
	struct vm_settings vm;
	bool kills_on_deny;
	bool has_user;
	uint32_t uid, gid;
	size_t value_count;

	struct container *container; // owned; NULL unless this is an OCI container

	// Of this run alone, from flags.
	bool has_policy_file;
	bool no_cwd;
	char *folder;
	bool use_seccomp, use_ptrace;
	char *result_path, *audit_path;
	enum denials_mode denials;
	bool trace;
	bool stats;
	bool quiet;
	bool show_help, show_version;

	// Of a batch's job.
	char *job_id; // as JSON; else NULL
	bool is_resumed;
};

void settings_free(struct settings *settings);
#define SCOPED_SETTINGS __attribute__((cleanup(settings_free)))

// The request for the home or the image, or NULL.
struct path_request *settings_find_role(const struct settings *settings, enum grant_role role);

// Who asks, and from where.
struct caller {
	char *folder; // NULL if the current folder is gone
	char *home;
	char *name;
	char *helper_folder; // libexec; NULL if it is not known
	uint32_t uid, gid;
	char *const *environment;
};

// Where a value comes from, and where it goes.
struct source {
	struct settings *settings;
	const struct caller *caller;
	const char *folder; // what relative paths start from; may be NULL, as the caller's
	const char *origin;
	bool is_file;
	const char *file;            // the real path of the policy file being read, if it has one
	const struct source *parent; // what named that file
	struct failure *failure;
};

// Makes a path absolute, and expands a leading ~ and ${cwd}.
MUST_CHECK int source_expand_path(const struct source *source, const char *text, char **out);

// Refuses one value too many.
MUST_CHECK int settings_count_value(const struct source *source);

// Each adds one value, or says what is wrong with it; the caller adds the origin to the failure.
MUST_CHECK int settings_add_path(const struct source *source, const struct path_request *request);
MUST_CHECK int settings_add_read(const struct source *source, const char *text);
MUST_CHECK int settings_add_write(const struct source *source, const char *text);
MUST_CHECK int settings_add_stage(const struct source *source, const char *text);
MUST_CHECK int settings_add_scratch(const struct source *source, const char *text);
MUST_CHECK int settings_pass_variable(const struct source *source, const char *name);
MUST_CHECK int settings_set_variable(const struct source *source, const char *name, const char *value);
MUST_CHECK int settings_set_user(const struct source *source, const char *text);
