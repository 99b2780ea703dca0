#include "run/learn/learn.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/json.h"
#include "policy/path.h"
#include "policy/print.h"
#include "run/learn/grants.h"
#include "run/resolve/resolve.h"
#include "run/resolve/walk.h"

#define MAX_LEARNED_PATHS 200
#define MAX_COMMENTS 100

struct learner {
	const struct policy *policy;
	json_t *root;
	struct wishes wishes;
	struct strings hosts, comments;
};

// Those that give an int give 0 or -ENOMEM.

static int leave_out(struct learner *learner, const char *what, const char *why)
{
	return strings_adopt(&learner->comments, mem_printf("//   %s (%s)\n", escaped(what).text, why));
}

static int learn_path(struct learner *learner, const struct denial *denial, const char *value, bool writes)
{
	const char *colon = strchr(denial->target, ':') ? NULL : strchr(value, ':');
	SCOPED_MEM char *path = mem_strndup(value, colon ? (size_t)(colon - value) : strlen(value));
	if (!path)
		return -ENOMEM;
	if (path[0] != '/')
		return leave_out(learner, denial->fix, "it is no path");
	return wishes_add(&learner->wishes, path, colon ? colon + 1 : NULL, writes);
}

static int learn_host(struct learner *learner, const struct denial *denial, const char *value)
{
	struct host_rule rule;
	if (host_rule_parse(value, &rule) || host_rule_is_loopback(&rule) ||
	    (rule.kind == HOST_RANGE && address_classify(&rule.address) != ADDRESS_PUBLIC))
		return leave_out(learner, denial->fix, "it is not a public host");
	return strings_add(&learner->hosts, value);
}

// What follows the flag in a fix, or NULL if the fix has another.
static const char *value_of(const struct denial *denial, const char *flag)
{
	return strncmp(denial->fix, flag, strlen(flag)) == 0 ? denial->fix + strlen(flag) : NULL;
}

static int learn_from(struct learner *learner, const struct denial *denial)
{
	const char *read = value_of(denial, "--read "), *write = value_of(denial, "--write "),
		   *host = value_of(denial, "--allow ");
	if (read || write)
		return learn_path(learner, denial, write ? write : read, write);
	if (host)
		return learn_host(learner, denial, host);
	bool writes = strcmp(denial->rule, "files.write") == 0;
	if ((writes || strcmp(denial->rule, "files.read") == 0) && denial->target[0] == '/' &&
	    wishes_keep_closed(&learner->wishes, denial->target, writes) < 0)
		return -ENOMEM;
	SCOPED_MEM char *what = mem_printf("%s %s", denial->op, denial->target);
	SCOPED_MEM char *why = mem_printf("refused by %s", escaped(denial->rule).text);
	return what && why ? leave_out(learner, what, why) : -ENOMEM;
}

static int leave_out_wish(struct learner *learner, const struct wish *wish, const char *why)
{
	SCOPED_MEM char *flag = mem_printf("--%s %s%s%s", wish->writes ? "write" : "read", wish->path,
					   wish->at ? ":" : "", wish->at ? wish->at : "");
	return flag ? leave_out(learner, flag, why) : -ENOMEM;
}

static int grant_wish(struct learner *learner, const struct wish *wish)
{
	json_t *grant =
		wish->at ? json_pack("{ss ss}", "path", wish->path, "at", wish->at) : json_string(wish->path);
	return policy_json_append(learner->root, "files", wish->writes ? "write" : "read", grant);
}

static int add_paths(struct learner *learner, bool writes)
{
	size_t wanted = 0;
	int error = 0;
	for (size_t i = 0; error == 0 && i < learner->wishes.count; i++) {
		const struct wish *wish = &learner->wishes.items[i];
		if (wish->writes != writes || wish->is_implied)
			continue;
		if (wish->objection)
			error = leave_out_wish(learner, wish, wish->objection);
		else if (++wanted <= MAX_LEARNED_PATHS)
			error = grant_wish(learner, wish);
	}
	if (error == 0 && wanted > MAX_LEARNED_PATHS)
		error = leave_out(learner, writes ? "further writes" : "further reads", "there are too many");
	return error;
}

static int add_learned(struct learner *learner, const struct denials *denials)
{
	int error = 0;
	for (const struct denial *denial = NULL; error == 0 && (denial = denials_next(denials, denial));)
		error = learn_from(learner, denial);
	if (error == 0 && denials->dropped)
		error = leave_out(learner, "further refusals", "there were too many to keep");
	if (error == 0)
		error = wishes_choose(&learner->wishes);
	if (error == 0)
		error = add_paths(learner, false);
	if (error == 0)
		error = add_paths(learner, true);
	strings_sort_unique(&learner->hosts);
	for (size_t i = 0; error == 0 && i < learner->hosts.count; i++)
		error = policy_json_append(learner->root, "network", "allow",
					   json_string(learner->hosts.items[i]));
	return error;
}

static json_t *printed(const struct settings *settings, const struct policy *policy, struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	return policy_print(settings, policy, &text, failure) < 0 ? NULL
								  : json_loads(buffer_text(&text), 0, NULL);
}

static void drop_equal(json_t *object, const json_t *defaults)
{
	const char *key;
	json_t *value;
	void *next;
	json_object_foreach_safe(object, next, key,
				 value) if (strcmp(key, "version") != 0 &&
					    json_equal(value, json_object_get(defaults, key)))
		json_object_del(object, key);
}

// The run's own policy, less what every policy has.
static json_t *own_policy(const struct settings *settings, const struct caller *caller,
			  const struct policy *policy, struct failure *failure)
{
	SCOPED_SETTINGS struct settings no_settings = {.no_cwd = true};
	SCOPED_POLICY struct policy no_policy = {0};
	json_t *defaults = policy_resolve(&no_settings, caller, &no_policy, failure) < 0
				   ? NULL
				   : printed(&no_settings, &no_policy, failure);
	json_t *root = defaults ? printed(settings, policy, failure) : NULL;
	drop_equal(root, defaults);
	const char *key;
	json_t *section;
	json_object_foreach(root, key, section) drop_equal(section, json_object_get(defaults, key));
	json_decref(defaults);
	return root;
}

// A policy file gets no current folder unasked, and is no place for values that were kept out of files.
static int adjust_to_file(struct learner *learner, const struct settings *settings,
			  const struct caller *caller)
{
	const struct view_entry *entry =
		caller->folder ? view_find(&learner->policy->workload.view, caller->folder) : NULL;
	bool has_folder = entry && entry->kind == VIEW_GRANT && !entry->writable &&
			  strcmp(entry->at, caller->folder) == 0;
	if (has_folder && !settings->has_policy_file && !settings->no_cwd &&
	    wishes_add_granted(&learner->wishes, caller->folder) < 0)
		return -ENOMEM;
	json_t *variables = json_object_get(learner->root, "env");
	const char *name;
	json_t *value;
	json_object_foreach(
		json_object_get(variables, "set"), name,
		value) if (leave_out(learner, name, "the value of this variable may be a secret") <
			   0) return -ENOMEM;
	json_object_del(variables, "set");
	return 0;
}

static void add_comments(struct strings *comments, struct buffer *out)
{
	strings_sort_unique(comments);
	if (comments->count > 0)
		buffer_add_text(out, "// Left out, for you to decide:\n");
	for (size_t i = 0; i < min_size(comments->count, MAX_COMMENTS); i++)
		buffer_add_text(out, comments->items[i]);
	if (comments->count > MAX_COMMENTS)
		buffer_printf(out, "//   and %zu more\n", comments->count - MAX_COMMENTS);
}

static int compose(const struct lesson *lesson, struct buffer *out, struct failure *failure)
{
	const struct settings *settings = lesson->settings;
	const struct caller *caller = lesson->caller;
	SCOPED_WALK struct walk home = {0};
	out_of_memory(failure);
	struct learner learner = {lesson->policy, own_policy(settings, caller, lesson->policy, failure),
				  .wishes = {.files = &lesson->policy->files, .home = home.path}};
	int error = !learner.root || walk_host(caller->home, &home) == -ENOMEM
			    ? -ENOMEM
			    : adjust_to_file(&learner, settings, caller);
	if (error == 0)
		error = add_learned(&learner, lesson->denials);
	add_comments(&learner.comments, out);
	if (error == 0)
		error = policy_json_print(learner.root, out);
	json_decref(learner.root);
	wishes_free(&learner.wishes);
	strings_free(&learner.hosts);
	strings_free(&learner.comments);
	return error;
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;
	return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int cannot_write(const char *path, int error, struct failure *failure)
{
	return refuse(failure, "--learn: cannot write to %s: %s", escaped(path).text, strerror(-error));
}

int learn_open(const struct settings *settings, struct whole_file *file, struct failure *failure)
{
	const char *path = settings->files.learn;
	for (size_t i = 0; path && i < settings->files.own_files.count; i++)
		if (is_same_file(path, settings->files.own_files.items[i]))
			return refuse(failure,
				      "--learn: %s is part of this run's policy, which must not widen "
				      "unread; name another file",
				      escaped(path).text);
	int error = path ? whole_file_open(file, path) : 0;
	return error < 0 ? cannot_write(path, error, failure) : 0;
}

int learn_write(const struct lesson *lesson, struct whole_file *file, struct failure *failure)
{
	if (!file->is_open)
		return 0;
	SCOPED_BUFFER struct buffer text = {0};
	int error = compose(lesson, &text, failure);
	if (error < 0) {
		failure_prefix(failure, "--learn");
		return error;
	}
	error = whole_file_write(file, &text);
	return error < 0 ? cannot_write(lesson->settings->files.learn, error, failure) : 0;
}
