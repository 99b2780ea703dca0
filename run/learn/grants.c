#include "run/learn/grants.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/array.h"
#include "policy/file_rules.h"
#include "policy/json.h"
#include "policy/path.h"
#include "run/learn/sensitive.h"
#include "run/resolve/walk.h"

// So many reads in one folder become a grant of the folder.
#define MANY_SIBLINGS 8

static const char *objection_to(const struct wishes *wishes, const char *path, const struct walk *real,
				bool writes)
{
	json_t *as_text = json_string(path);
	json_decref(as_text);
	if (!as_text || strstr(path, "${"))
		return "a policy cannot spell it";
	if (!S_ISREG(real->mode) && !S_ISDIR(real->mode))
		return "it is no file or folder that can be granted";
	const char *reason = sensitive_path(wishes->files, wishes->home, path, writes);
	return reason ? reason : sensitive_path(wishes->files, wishes->home, real->path, writes);
}

static void wish_free(struct wish *wish)
{
	mem_free(wish->path);
	mem_free(wish->real);
	mem_free(wish->at);
}

int wishes_add(struct wishes *wishes, const char *path, const char *at, bool writes)
{
	SCOPED_WALK struct walk real = {0};
	int error = walk_host(path, &real);
	if (error < 0)
		real.mode = 0;
	struct wish wish = {mem_strdup(path), mem_strdup(real.path), at ? mem_strdup(at) : NULL,
			    .writes = writes};
	if (error == -ENOMEM || !wish.path || !wish.real || (at && !wish.at) ||
	    array_reserve(&wishes->items, wishes->count + 1, sizeof wish) < 0) {
		wish_free(&wish);
		return -ENOMEM;
	}
	wish.objection = objection_to(wishes, path, &real, writes);
	// What the host may run lies in a harmless folder only under a protected name, or in git's folder.
	wish.is_guarded = wish.objection && !objection_to(wishes, path, &real, false) &&
			  sensitive_path(wishes->files, wishes->home, real.path, true);
	wishes->items[wishes->count++] = wish;
	return 0;
}

int wishes_add_granted(struct wishes *wishes, const char *path)
{
	int error = wishes_add(wishes, path, NULL, false);
	if (error < 0)
		return error;
	struct wish *wish = &wishes->items[wishes->count - 1];
	wish->objection = NULL;
	wish->is_granted = true;
	return 0;
}

int wishes_keep_closed(struct wishes *wishes, const char *path, bool writes)
{
	int error = wishes_add(wishes, path, NULL, writes);
	if (error < 0)
		return error;
	struct wish *wish = &wishes->items[wishes->count - 1];
	wish->objection = "no flag would grant it";
	wish->is_guarded = false;
	wish->is_implied = true;
	return 0;
}

static bool would_open(const struct wish *grant, const struct wish *other)
{
	return (grant->writes || !other->writes) &&
	       (path_below(other->real, grant->real) || path_below(other->path, grant->path));
}

// A denial holds whatever is granted.
static bool must_stay_ungranted(const struct wishes *wishes, const struct wish *wish)
{
	return wish->objection && !wish->is_guarded &&
	       !file_rule_denying(wishes->files, wish->real, false).text;
}

static bool opens_what_is_left_out(const struct wishes *wishes, const struct wish *grant)
{
	for (const struct wish *other = wishes->items; other < wishes->items + wishes->count; other++)
		if (other->objection && would_open(grant, other) && must_stay_ungranted(wishes, other))
			return true;
	return false;
}

static bool is_plain_read(const struct wish *wish)
{
	return !wish->objection && !wish->writes && !wish->at;
}

static size_t folder_length(const char *path)
{
	return (size_t)(strrchr(path, '/') - path);
}

// Counts the wish and those after it.
static size_t count_siblings(const struct wishes *wishes, size_t first)
{
	const char *path = wishes->items[first].path;
	size_t length = folder_length(path), count = 0;
	for (size_t i = first; i < wishes->count && strncmp(wishes->items[i].path, path, length + 1) == 0;
	     i++)
		count += is_plain_read(&wishes->items[i]) && folder_length(wishes->items[i].path) == length;
	return count;
}

// Only for reading: to write a folder is much more than to write some files in it.
static int gather_siblings(struct wishes *wishes)
{
	SCOPED_STRINGS struct strings folders = {0};
	for (size_t i = 0; i < wishes->count; i++) {
		const struct wish *wish = &wishes->items[i];
		if (is_plain_read(wish) && count_siblings(wishes, i) == MANY_SIBLINGS &&
		    strings_adopt(&folders, path_clean(wish->path, "..")) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < folders.count; i++) {
		if (wishes_add(wishes, folders.items[i], NULL, false) < 0)
			return -ENOMEM;
		// Nobody asked for it, so it needs no comment.
		struct wish *folder = &wishes->items[wishes->count - 1];
		if (folder->objection || opens_what_is_left_out(wishes, folder))
			wish_free(&wishes->items[--wishes->count]);
	}
	return 0;
}

// A write comes before a read of the same path.
static int compare_wishes(const void *first, const void *second)
{
	const struct wish *a = first, *b = second;
	int order = strcmp(a->path, b->path);
	if (order == 0)
		order = b->writes - a->writes;
	if (order == 0)
		order = strcmp(a->at ? a->at : "", b->at ? b->at : "");
	return order ? order : a->is_implied - b->is_implied;
}

static void sort_unique(struct wishes *wishes)
{
	if (wishes->count == 0)
		return;
	qsort(wishes->items, wishes->count, sizeof *wishes->items, compare_wishes);
	size_t kept = 1;
	for (size_t i = 1; i < wishes->count; i++) {
		if (compare_wishes(&wishes->items[kept - 1], &wishes->items[i]) == 0)
			wish_free(&wishes->items[i]);
		else
			wishes->items[kept++] = wishes->items[i];
	}
	wishes->count = kept;
}

static bool implies(const struct wish *grant, const struct wish *other)
{
	if (grant == other || grant->objection || (other->writes && !grant->writes))
		return false;
	if (other->objection)
		return other->is_guarded && path_below(other->real, grant->real);
	return !grant->at && !other->at && path_below(other->path, grant->path);
}

// Gives whether there was any.
static bool withdraw_openers(struct wishes *wishes)
{
	bool has_withdrawn = false;
	for (struct wish *wish = wishes->items; wish < wishes->items + wishes->count; wish++) {
		if (!wish->objection && !wish->is_granted && opens_what_is_left_out(wishes, wish)) {
			wish->objection = "it would open something else that is left out";
			has_withdrawn = true;
		}
	}
	return has_withdrawn;
}

int wishes_choose(struct wishes *wishes)
{
	sort_unique(wishes);
	// What is withdrawn is left out in its turn.
	while (withdraw_openers(wishes))
		continue;
	if (gather_siblings(wishes) < 0)
		return -ENOMEM;
	sort_unique(wishes);
	for (struct wish *wish = wishes->items; wish < wishes->items + wishes->count; wish++)
		for (size_t i = 0; !wish->is_implied && i < wishes->count; i++)
			wish->is_implied = implies(&wishes->items[i], wish);
	return 0;
}

void wishes_free(struct wishes *wishes)
{
	for (size_t i = 0; i < wishes->count; i++)
		wish_free(&wishes->items[i]);
	mem_free(wishes->items);
}
