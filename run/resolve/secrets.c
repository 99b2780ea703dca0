// Finds each secret's value, and sees to it that the workload starts with no way to it.
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/glob.h"
#include "policy/text_file.h"
#include "policy/variables.h"
#include "run/resolve/network.h"
#include "run/resolve/walk.h"

// A shorter value turns up inside other variables by chance.
#define SHORTEST_SEARCHED 12

// The file may lie in a grant. A pipe cannot be read again, so the gofer is not told of it.
static int hide_file(struct secret *secret, struct file_policy *files, struct failure *failure)
{
	SCOPED_WALK struct walk host = {0};
	SCOPED_BUFFER struct buffer glob = {0};
	int error = walk_host(secret->file, &host);
	if (error == -ENOMEM)
		return error;
	if (error < 0 || !S_ISREG(host.mode)) {
		mem_free(TAKE(secret->file));
		return 0;
	}
	if (walk_find_writable_link(&host, files))
		return refuse(failure,
			      "a symlink on the way to %s lies in a writable grant; name its real path",
			      escaped(secret->file).text);
	glob_add_literal(&glob, host.path);
	return glob.failed ? -ENOMEM : strings_add(&files->deny, buffer_text(&glob));
}

static int read_value(const struct caller *caller, struct secret *secret, struct failure *failure)
{
	SCOPED_BUFFER struct buffer value = {0};
	const char *given = secret->variable ? variables_get(caller->environment, secret->variable) : NULL;
	if (secret->variable && !given)
		return refuse(failure, "$%s is not set; export it, or leave the secret out",
			      secret->variable);
	int error = given ? 0 : text_file_read(secret->file, &value, failure);
	if (error < 0)
		return error;
	buffer_add_text(&value, given ? given : "");
	if (value.failed)
		return -ENOMEM;
	const char *problem = secret_trim(&value);
	if (problem)
		return refuse(failure, "%s%s %s", given ? "$" : "",
			      escaped(given ? secret->variable : secret->file).text, problem);
	secret->value = mem_strdup(value.data);
	if (secret->value && !secret->placeholder)
		secret->placeholder = secret_make_placeholder(secret->value);
	return secret->value && secret->placeholder ? 0 : -ENOMEM;
}

static int prepare_secret(const struct caller *caller, struct secret *secret, struct policy *policy,
			  struct failure *failure)
{
	int error = read_value(caller, secret, failure);
	if (error == 0 && secret->file)
		error = hide_file(secret, &policy->files, failure);
	return error < 0 ? error
			 : variables_set(&policy->workload.environment, secret->name, secret->placeholder);
}

static int check_not_exposed(const struct secret *secret, const struct strings *environment,
			     struct failure *failure)
{
	for (size_t i = 0; i < environment->count; i++) {
		const char *entry = environment->items[i], *value = strchr(entry, '=') + 1;
		if (strlen(secret->value) >= SHORTEST_SEARCHED ? strstr(value, secret->value) != NULL
							       : strcmp(value, secret->value) == 0)
			return refuse(failure,
				      "the workload would find its value in $%.*s; do not pass that on",
				      (int)(value - 1 - entry), entry);
	}
	return 0;
}

static int name_culprit(const struct secret *secret, int error, struct failure *failure)
{
	if (error < 0 && error != -ENOMEM)
		failure_prefix(failure, "secrets.%s", secret->name);
	return error;
}

int secrets_prepare(const struct caller *caller, struct policy *policy, struct failure *failure)
{
	struct secret *secrets = policy->network.secrets;
	size_t count = policy->network.secret_count;
	int error = 0;
	for (size_t i = 0; error == 0 && i < count; i++)
		error = name_culprit(&secrets[i], prepare_secret(caller, &secrets[i], policy, failure),
				     failure);
	for (size_t i = 0; error == 0 && i < count; i++)
		error = name_culprit(&secrets[i],
				     check_not_exposed(&secrets[i], &policy->workload.environment, failure),
				     failure);
	return error;
}
