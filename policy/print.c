#include "policy/print.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "policy/json.h"
#include "policy/network_print.h"
#include "policy/variables.h"

// The request that put an entry in the view, or NULL.
static const struct path_request *request_for(const struct settings *settings, const struct view_entry *entry)
{
	for (size_t i = settings->path_count; i-- > 0;)
		if (settings->paths[i].is_placed && strcmp(settings->paths[i].at, entry->at) == 0)
			return &settings->paths[i];
	return NULL;
}

static json_t *path_item(const struct policy *policy, const struct view_entry *entry)
{
	if (entry->kind == VIEW_SCRATCH)
		return entry->noexec || strchr(entry->at, ':')
			       ? json_pack("{ss sb}", "at", entry->at, "noexec", entry->noexec)
			       : json_string(entry->at);
	const char *path = policy->files.grants[entry->grant].path;
	return strcmp(path, entry->at) == 0 ? json_string(path)
					    : json_pack("{ss ss}", "path", path, "at", entry->at);
}

static json_t *path_list(const struct settings *settings, const struct policy *policy, enum path_use use)
{
	json_t *list = json_array();
	for (size_t i = 0; i < policy->workload.view.count; i++) {
		const struct view_entry *entry = &policy->workload.view.entries[i];
		const struct path_request *request = request_for(settings, entry);
		if (request && request->use == use && request->role == GRANT_PLAIN)
			list = json_appended(list, path_item(policy, entry));
	}
	return list;
}

// Where globs have exceptions, their order matters.
static json_t *text_list(const struct strings *texts)
{
	SCOPED_STRINGS struct strings copy = {0};
	json_t *in_order = json_array();
	bool has_exception = false;
	for (size_t i = 0; i < texts->count; i++) {
		has_exception |= texts->items[i][0] == '!';
		in_order = json_appended(in_order, strings_add(&copy, texts->items[i]) < 0
							   ? NULL
							   : json_string(texts->items[i]));
	}
	if (has_exception || !in_order)
		return in_order;
	json_decref(in_order);
	return json_sorted_list(&copy);
}

static json_t *files_section(const struct settings *settings, const struct policy *policy)
{
	const struct file_settings *files = &settings->files;
	const struct path_request *home = settings_find_role(settings, GRANT_HOME);
	const struct path_request *image = settings_find_role(settings, GRANT_SYSTEM);
	return json_pack("{so so so so ss* ss* so so so so so}", "read",
			 path_list(settings, policy, PATH_READ), "write",
			 path_list(settings, policy, PATH_WRITE), "stage",
			 path_list(settings, policy, PATH_STAGE), "scratch",
			 path_list(settings, policy, PATH_SCRATCH), "home", home ? home->path : NULL,
			 "rootfs", image ? image->path : NULL, "deny", text_list(&files->deny), "undeny",
			 text_list(&files->undeny), "protect", text_list(&files->protect), "unprotect",
			 text_list(&files->unprotect), "gitconfig", text_list(&files->git_keys));
}

static json_t *environment_section(const struct settings *settings)
{
	SCOPED_STRINGS struct strings passed = {0};
	SCOPED_STRINGS struct strings set = {0};
	for (size_t i = 0; i < settings->passed_variables.count; i++) {
		const char *name = settings->passed_variables.items[i];
		if (!variables_get(settings->set_variables.items, name) && strings_add(&passed, name) < 0)
			return NULL;
	}
	for (size_t i = 0; i < settings->set_variables.count; i++)
		if (strings_add(&set, settings->set_variables.items[i]) < 0)
			return NULL;
	return json_pack("{so so}", "pass", json_sorted_list(&passed), "set", json_sorted_map(&set));
}

int policy_print(const struct settings *settings, const struct policy *policy, struct buffer *out,
		 struct failure *failure)
{
	const struct network_policy *network = &policy->network;
	json_t *files = files_section(settings, policy);
	json_t *root =
		json_pack("{si so so so so so ss so}", "version", 1, "files", files, "network",
			  network_section(network), "secrets", secrets_section(network), "env",
			  environment_section(settings), "limits", limits_to_json(&policy->workload.limits),
			  "on_deny", settings->kills_on_deny ? "kill" : "continue", "user",
			  json_sprintf("%u:%u", policy->workload.uid, policy->workload.gid));
	if (settings->vm.is_wanted &&
	    json_object_set_new(root, "isolation", json_pack("{sb}", "vm", true)) < 0)
		json_decref(TAKE(root));
	int result = policy_json_print(root, out);
	json_decref(root);
	if (result < 0)
		return refuse(failure, "the policy is valid, but cannot be printed: a path in it is not "
				       "UTF-8, or memory ran out");
	return 0;
}
