#include "run/learn/learn.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/json.h"
#include "policy/path.h"
#include "policy/print.h"
#include "run/learn/sensitive.h"
#include "run/resolve/resolve.h"
#include "run/resolve/walk.h"

// So many grants in one folder become a grant of the folder.
#define MANY_SIBLINGS 8
#define MAX_LEARNED_PATHS 200
#define MAX_COMMENTS 100

struct learner {
	const struct policy *policy;
	const char *home;
	json_t *root;
	struct strings read, write, hosts, comments;
};

// Those that give an int give 0 or -ENOMEM.

static int leave_out(struct learner *learner, const char *what, const char *why)
{
	return strings_adopt(&learner->comments, mem_printf("//   %s (%s)\n", escaped(what).text, why));
}

static const char *objection_to(const struct learner *learner, const char *path, bool writes)
{
	SCOPED_WALK struct walk real = {0};
	json_t *as_text = json_string(path);
	json_decref(as_text);
	if (!as_text || strstr(path, "${"))
		return "a policy cannot spell it";
	if (walk_host(path, &real) < 0 || !(S_ISREG(real.mode) || S_ISDIR(real.mode)))
		return "it is no file or folder that can be granted";
	const char *reason = sensitive_path(&learner->policy->files, learner->home, path, writes);
	return reason ? reason : sensitive_path(&learner->policy->files, learner->home, real.path, writes);
}

static int learn_path(struct learner *learner, const struct denial *denial, const char *value, bool writes)
{
	const char *colon = strchr(denial->target, ':') ? NULL : strchr(value, ':');
	SCOPED_MEM char *path = mem_strndup(value, colon ? (size_t)(colon - value) : strlen(value));
	if (!path)
		return -ENOMEM;
	const char *objection = path[0] == '/' ? objection_to(learner, path, writes) : "it is no path";
	if (objection)
		return leave_out(learner, denial->fix, objection);
	if (colon)
		return policy_json_append(learner->root, "files", writes ? "write" : "read",
					  json_pack("{ss ss}", "path", path, "at", colon + 1));
	return strings_add(writes ? &learner->write : &learner->read, path);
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
	SCOPED_MEM char *what = mem_printf("%s %s", denial->op, denial->target);
	SCOPED_MEM char *why = mem_printf("refused by %s", escaped(denial->rule).text);
	return what && why ? leave_out(learner, what, why) : -ENOMEM;
}

static bool is_covered(const struct strings *paths, const char *path, bool by_equal)
{
	for (size_t i = 0; i < paths->count; i++) {
		const char *rest = path_below(path, paths->items[i]);
		if (rest && (*rest || by_equal))
			return true;
	}
	return false;
}

// Only for reading: to write a folder is much more than to write some files in it.
static int gather_siblings(struct learner *learner)
{
	struct strings *paths = &learner->read;
	strings_sort_unique(paths);
	for (size_t start = 0, end, count = paths->count; start < count; start = end) {
		SCOPED_MEM char *folder = path_clean(paths->items[start], "..");
		if (!folder)
			return -ENOMEM;
		for (end = start + 1; end < count && path_below(paths->items[end], folder);)
			end++;
		if (end - start < MANY_SIBLINGS || objection_to(learner, folder, false))
			end = start + 1;
		else if (strings_add(paths, folder) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_paths(struct learner *learner, struct strings *paths, const char *key)
{
	strings_sort_unique(paths);
	size_t added = 0;
	int error = 0;
	for (size_t i = 0; error == 0 && i < paths->count; i++) {
		const char *path = paths->items[i];
		if (added == MAX_LEARNED_PATHS)
			return leave_out(learner, path, "and more like it: there are too many");
		if (is_covered(paths, path, false) ||
		    (paths == &learner->read && is_covered(&learner->write, path, true)))
			continue;
		error = policy_json_append(learner->root, "files", key, json_string(path));
		added++;
	}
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
		error = gather_siblings(learner);
	if (error == 0)
		error = add_paths(learner, &learner->read, "read");
	if (error == 0)
		error = add_paths(learner, &learner->write, "write");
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
	    strings_add(&learner->read, caller->folder) < 0)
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
	struct learner learner = {lesson->policy, home.path,
				  .root = own_policy(settings, caller, lesson->policy, failure)};
	int error = !learner.root || walk_host(caller->home, &home) == -ENOMEM
			    ? -ENOMEM
			    : adjust_to_file(&learner, settings, caller);
	if (error == 0)
		error = add_learned(&learner, lesson->denials);
	add_comments(&learner.comments, out);
	if (error == 0)
		error = policy_json_print(learner.root, out);
	json_decref(learner.root);
	struct strings *lists[] = {&learner.read, &learner.write, &learner.hosts, &learner.comments};
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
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
