#include "gofer/fs/guard/guards.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "gofer/fs/name.h"
#include "policy/file_rules.h"
#include "policy/path.h"

#define MAX_FROM_WORKLOAD 4096
#define MAX_ALIASES_FROM_HOST 65536

static bool protects_name(const struct file_policy *policy, const char *path, mode_t type)
{
	// A symlink may stand for a folder.
	return file_rule_protecting(policy, path, !type || S_ISDIR(type) || S_ISLNK(type)).text ||
	       (S_ISLNK(type) && file_rules_guard_link(policy, path));
}

static bool covers(const struct guards *guards, const struct guard *guard, const char *path, mode_t type)
{
	if (guard->kind == GUARD_SOURCE)
		return false;
	const char *rest = guard->kind == GUARD_PIN ? NULL : file_rules_below(path, guard->path);
	if (guard->kind != GUARD_ALIAS)
		return rest || (S_ISLNK(type) && file_rules_below(guard->path, path));
	SCOPED_MEM char *name = rest ? name_join(guard->alias, rest) : NULL;
	return rest && (!name || protects_name(guards->policy, name, type));
}

bool guards_cover(const struct guards *guards, const char *path, mode_t type)
{
	for (const struct guard *each = guards->first; each; each = each->next) {
		if (covers(guards, each, path, type))
			return !file_rules_unprotect(guards->policy, path, S_ISDIR(type));
	}
	return false;
}

bool guards_protect(const struct guards *guards, const char *path, mode_t type)
{
	return protects_name(guards->policy, path, type) || guards_cover(guards, path, type);
}

bool guards_forbid_mode(const struct guards *guards, const char *folder, mode_t mode)
{
	bool closes = (mode & GUARD_OPEN_MODE) != GUARD_OPEN_MODE;
	for (const struct guard *each = guards->first; closes && each; each = each->next) {
		if (each->kind == GUARD_SOURCE && file_rules_below(each->path, folder))
			return !file_rules_unprotect(guards->policy, folder, true);
	}
	return false;
}

bool guards_have(const struct guards *guards, enum guard_kind kind, const char *path, const char *alias)
{
	for (const struct guard *each = guards->first; each; each = each->next) {
		if (each->kind == kind && strcmp(each->path, path) == 0 && strcmp(each->alias, alias) == 0)
			return true;
	}
	return false;
}

// One symlink can get an alias from each of the others, so even the host's are bounded.
static size_t limit_for(enum guard_kind kind, enum guard_source source)
{
	if (source == FROM_WORKLOAD)
		return MAX_FROM_WORKLOAD;
	return kind == GUARD_ALIAS ? MAX_ALIASES_FROM_HOST : SIZE_MAX;
}

int guards_add(struct guards *guards, enum guard_kind kind, const char *path, const char *alias,
	       enum guard_source source)
{
	if (guards_have(guards, kind, path, alias))
		return 0;
	SCOPED_MEM struct guard *added = mem_alloc(sizeof *added + strlen(path) + 1 + strlen(alias) + 1);
	if (!added)
		return -ENOMEM;
	char *end = mempcpy(added->path, path, strlen(path) + 1);
	added->alias = memcpy(end, alias, strlen(alias) + 1);
	added->kind = kind;
	added->next = guards->first;
	do {
		added->count = added->next ? added->next->count + 1 : 1;
		if (added->count > limit_for(kind, source))
			return -ENOSPC;
	} while (!atomic_compare_exchange_weak(&guards->first, &added->next, added));
	added = NULL;
	return 0;
}

int guards_copy_pins(struct guards *guards, const char *from, const char *to)
{
	int error = 0;
	for (const struct guard *each = guards->first; each && !error; each = each->next) {
		const char *rest = each->kind == GUARD_PIN ? path_below(each->path, from) : NULL;
		if (!rest || !*rest)
			continue;
		SCOPED_MEM char *path = name_join(to, rest);
		error = path ? guards_add(guards, GUARD_PIN, path, "", FROM_WORKLOAD) : -ENOMEM;
	}
	return error;
}

size_t guards_count(const struct guards *guards)
{
	const struct guard *first = guards->first;
	return first ? first->count : 0;
}

void guards_free(struct guards *guards)
{
	for (struct guard *each = guards->first, *next; each; each = next) {
		next = each->next;
		mem_free(each);
	}
	guards->first = NULL;
}
