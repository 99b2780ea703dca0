// A container's file rules, which name paths inside, as globs for the gofer, which knows host paths only. A
// mount has two names: the one that the bundle wrote, and the place where the image's symlinks lead that. A
// rule holds under either, but is lifted only under the first, since the image chooses the second.
#include <string.h>

#include "base/alloc.h"
#include "policy/file_rules.h"
#include "policy/glob.h"
#include "policy/path.h"
#include "run/resolve/container.h"
#include "run/resolve/walk.h"

struct translator {
	const struct policy *policy;
	const struct mount_names *written, *placed;
};

int mount_names_add(struct mount_names *names, const char *at, const struct grant *source)
{
	int error = strings_add(&names->sources, source->path);
	return error < 0 ? error : file_policy_add(&names->inside, at, source->access, source->is_folder);
}

void mount_names_free(struct mount_names *names)
{
	file_policy_free(&names->inside);
	strings_free(&names->sources);
}

// Adds a glob for a host path and what follows it.
static int add_host_glob(struct strings *out, bool is_exception, const char *host, const char *rest)
{
	SCOPED_BUFFER struct buffer glob = {0};
	buffer_add(&glob, "!", is_exception);
	glob_add_literal(&glob, host[1] || !*rest ? host : "");
	buffer_add_text(&glob, rest);
	return glob.failed ? -ENOMEM : strings_add(out, buffer_text(&glob));
}

// A glob that starts with a slash.
struct pattern {
	const char *glob;
	bool is_exception, lifts;
};

static bool matches(struct pattern pattern, const char *glob, const char *name, size_t length)
{
	return glob_matches(glob, name, length, GLOB_IS_FOLDER | (pattern.lifts ? 0 : GLOB_IGNORE_CASE));
}

// Whether it matches the name, or a folder above it.
static bool covers(struct pattern pattern, const char *name)
{
	for (const char *end = name; *end;) {
		end += 1 + strcspn(end + 1, "/");
		if (matches(pattern, pattern.glob, name, (size_t)(end - name)))
			return true;
	}
	return false;
}

// Adds each end of the glob whose start matches the mount's name. A `**` can belong to both.
static int add_ends(struct pattern pattern, const char *name, const char *source, struct strings *out)
{
	int error = 0;
	for (const char *end = pattern.glob; error == 0 && end && end[1]; end = strchr(end + 1, '/')) {
		size_t length = (size_t)(end - pattern.glob), stars = strlen("/**");
		bool is_shared = strncmp(end, "/**", stars) == 0 && (!end[stars] || end[stars] == '/');
		SCOPED_MEM char *start = mem_strndup(pattern.glob, length);
		SCOPED_MEM char *longer = mem_strndup(pattern.glob, length + (is_shared ? stars : 0));
		if (!start || !longer)
			return -ENOMEM;
		if (*name ? matches(pattern, start, name, strlen(name)) ||
				    matches(pattern, longer, name, strlen(name))
			  : length == 0)
			error = add_host_glob(out, pattern.is_exception, source, end);
	}
	return error;
}

static int add_absolute(const struct mount_names *names, struct pattern pattern, struct strings *out)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < names->inside.count; i++) {
		const char *name = names->inside.grants[i].path + 1, *source = names->sources.items[i];
		if (covers(pattern, name))
			error = add_host_glob(out, pattern.is_exception, source, "");
		if (error == 0)
			error = add_ends(pattern, name, source, out);
	}
	return error;
}

// The gofer anchors it at each mount, but cannot follow it from there into another.
static int add_relative(const struct mount_names *names, struct pattern pattern, struct strings *out)
{
	const struct file_policy *inside = &names->inside;
	int error = 0;
	for (size_t i = 0; i < inside->count; i++) {
		for (size_t anchor = 0; error == 0 && anchor < inside->count; anchor++) {
			const char *name = path_below(inside->grants[i].path, inside->grants[anchor].path);
			if (name && *name)
				error = add_ends(pattern, name, names->sources.items[i], out);
		}
	}
	return error;
}

// `lifts` is of the list. An exception turns that round.
static int translate_glob(const struct translator *translator, const char *text, bool lifts,
			  struct strings *out)
{
	bool is_exception = text[0] == '!';
	const char *glob = text + is_exception;
	bool is_relative = glob[0] != '/';
	if (is_relative && strings_add(out, text) < 0)
		return -ENOMEM;
	if (is_relative && lifts)
		return 0;
	SCOPED_MEM char *rooted =
		mem_printf("%s%s", is_relative ? "/" : "", glob + (strncmp(glob, "./", 2) == 0 ? 2 : 0));
	if (!rooted)
		return -ENOMEM;
	struct pattern pattern = {rooted, is_exception, lifts != is_exception};
	typeof(add_absolute) *add = is_relative ? add_relative : add_absolute;
	int error = add(translator->written, pattern, out);
	return error < 0 || pattern.lifts ? error : add(translator->placed, pattern, out);
}

// A rule also holds where its start really leads, as /lib does to /usr/lib.
static int add_spellings(const struct policy *policy, const char *text, bool lifts, struct strings *out)
{
	bool is_exception = text[0] == '!';
	int error = strings_add(out, text);
	if (error < 0 || text[is_exception] != '/' || lifts != is_exception)
		return error;
	SCOPED_WALK struct walk walk = {0};
	SCOPED_BUFFER struct buffer real = {0};
	buffer_add(&real, "!", is_exception);
	error = walk_glob(policy, text + is_exception, &walk, &real);
	return error == 0 && walk.links.count ? strings_add(out, buffer_text(&real)) : error;
}

// Adds the source of each mount whose own name the list covers, judged as the gofer judges any other name.
static int add_covered(const struct mount_names *names, const struct strings *globs, struct strings *out)
{
	struct file_policy judge = {names->inside.grants, names->inside.count, .deny = *globs};
	int error = 0;
	for (size_t i = 0; error == 0 && i < judge.count; i++)
		if (file_rule_denying(&judge, judge.grants[i].path, judge.grants[i].is_folder).text)
			error = add_host_glob(out, false, names->sources.items[i], "");
	return error;
}

static int translate_list(const struct translator *translator, const struct strings *asked, bool lifts,
			  struct strings *out)
{
	SCOPED_STRINGS struct strings globs = {0};
	int error = 0;
	for (size_t i = 0; error == 0 && i < asked->count; i++)
		error = add_spellings(translator->policy, asked->items[i], lifts, &globs);
	for (size_t i = 0; error == 0 && i < globs.count; i++)
		error = translate_glob(translator, globs.items[i], lifts, out);
	if (error < 0 || lifts)
		return error;
	error = add_covered(translator->written, &globs, out);
	return error < 0 ? error : add_covered(translator->placed, &globs, out);
}

static bool is_named(const struct mount_names *names, const char *at, const char *source)
{
	for (size_t i = 0; i < names->inside.count; i++)
		if (strcmp(names->inside.grants[i].path, at) == 0 &&
		    strcmp(names->sources.items[i], source) == 0)
			return true;
	return false;
}

// Where no mount has a second name, `out` stays empty.
static int name_places(const struct policy *policy, const struct mount_names *written,
		       struct mount_names *out)
{
	const struct view *view = &policy->workload.view;
	bool differs = false;
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count; entry++) {
		if (entry->kind != VIEW_GRANT)
			continue;
		const struct grant *source = &policy->files.grants[entry->grant];
		differs |= !is_named(written, entry->at, source->path);
		if (mount_names_add(out, entry->at, source) < 0)
			return -ENOMEM;
	}
	if (!differs)
		mount_names_free(out);
	return 0;
}

// The masks' own rules come last, so that no exception undoes them.
int container_resolve_rules(const struct file_settings *asked, const struct mount_names *written,
			    struct policy *policy)
{
	struct file_policy *files = &policy->files;
	SCOPED_MOUNT_NAMES struct mount_names placed = {0};
	const struct translator translator = {policy, written, &placed};
	SCOPED_STRINGS struct strings masks = files->deny;
	files->deny = (struct strings){0};
	if (name_places(policy, written, &placed) < 0 ||
	    translate_list(&translator, &asked->deny, false, &files->deny) < 0 ||
	    translate_list(&translator, &asked->protect, false, &files->protect) < 0 ||
	    translate_list(&translator, &asked->unprotect, true, &files->unprotect) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < masks.count; i++)
		if (strings_add(&files->deny, masks.items[i]) < 0)
			return -ENOMEM;
	return 0;
}
