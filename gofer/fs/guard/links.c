#include "gofer/fs/guard/links.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/array.h"
#include "gofer/fs/guard/look.h"
#include "policy/file_rules.h"
#include "policy/path.h"

// What one symlink may cost.
#define MAX_LEADS 256
#define MAX_FOLDERS 1024

// A name, and the text that says where it leads from a folder.
struct lead {
	char *name, *folder, *text;
};

struct tracer {
	struct guards *guards;
	struct lead *leads;
	size_t lead_count;
	struct strings places, aliases; // side by side
	struct strings pins;
	struct strings ends;    // that were looked through
	struct strings folders; // the same, and all below them
	const char *end, *name; // of the lead in hand
	bool must_hold;
};

static void tracer_free(struct tracer *tracer)
{
	for (struct lead *lead = tracer->leads; lead < tracer->leads + tracer->lead_count; lead++) {
		mem_free(lead->name);
		mem_free(lead->folder);
		mem_free(lead->text);
	}
	mem_free(tracer->leads);
	struct strings *lists[] = {&tracer->places, &tracer->aliases, &tracer->pins, &tracer->ends,
				   &tracer->folders};
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
}
#define SCOPED_TRACER __attribute__((cleanup(tracer_free)))

// Whether something below the name is protected that would not be in an ordinary folder.
static bool is_special(const struct file_policy *policy, const char *name)
{
	return file_rules_guard_link(policy, name) || file_rule_protecting(policy, name, true).text;
}

static bool may_matter(const struct file_policy *policy, const char *name, const char *folder,
		       const char *text)
{
	if (is_special(policy, name))
		return true;
	if (file_rules_exempt(policy, name))
		return false;
	// A symlink further on is judged by itself.
	SCOPED_MEM char *end = path_clean(folder, text);
	return !end || route_has_turn(text) || file_rules_exempt(policy, end);
}

// The name is `rest` below `top`, and `further` follows the text of the symlink at `link`.
static int add_lead(struct tracer *tracer, const char *top, const char *rest, const char *link,
		    const char *text, const char *further)
{
	SCOPED_MEM char *name = name_join(top, rest), *folder = name_parent(link),
			*whole_text = name_join(text, further);
	if (!name || !folder || !whole_text)
		return -ENOMEM;
	if (!may_matter(tracer->guards->policy, name, folder, whole_text))
		return 0;
	tracer->must_hold |= tracer->lead_count == MAX_LEADS;
	if (tracer->lead_count == MAX_LEADS)
		return 0;
	int error =
		array_append(tracer->leads, tracer->lead_count, ((struct lead){name, folder, whole_text}));
	if (!error)
		name = folder = whole_text = NULL;
	return error;
}

// A symlink has its own name, and those that aliases give it. It also diverts the aliases that lead through
// it.
static int add_first_leads(struct tracer *tracer, const char *path, const char *text)
{
	int error = add_lead(tracer, path, "", path, text, "");
	for (const struct guard *each = tracer->guards->first; each && !error; each = each->next) {
		if (each->kind != GUARD_ALIAS)
			continue;
		const char *rest = file_rules_below(path, each->path),
			   *further = file_rules_below(each->path, path);
		if (rest || further)
			error = add_lead(tracer, each->alias, rest ? rest : "", path, text,
					 further ? further : "");
	}
	return error;
}

static int look_at_entry(void *context, const char *folder, const char *leaf, mode_t type)
{
	struct tracer *tracer = context;
	const struct guards *guards = tracer->guards;
	SCOPED_MEM char *path = name_join(folder, leaf);
	SCOPED_MEM char *name = path ? name_join(tracer->name, path_below(path, tracer->end)) : NULL;
	if (!name)
		return -ENOMEM;
	tracer->must_hold |= guards_protect(guards, name, type);
	struct link_target target;
	if (S_ISLNK(type) && look_link(guards, path, &target))
		return add_lead(tracer, name, "", path, target.text, "");
	if (!S_ISDIR(type) || file_rules_is_package_folder(leaf))
		return 0;
	tracer->must_hold |= tracer->folders.count >= MAX_FOLDERS;
	return tracer->folders.count < MAX_FOLDERS ? strings_add(&tracer->folders, path) : 0;
}

static int look_through(struct tracer *tracer, const char *end, const char *name)
{
	for (size_t i = 0; i < tracer->ends.count; i++) {
		if (strcmp(tracer->ends.items[i], end) == 0)
			return 0;
	}
	tracer->end = end;
	tracer->name = name;
	size_t next = tracer->folders.count;
	if (strings_add(&tracer->ends, end) < 0 || strings_add(&tracer->folders, end) < 0)
		return -ENOMEM;
	for (; next < tracer->folders.count; next++) {
		int result = look_folder(tracer->guards, tracer->folders.items[next], look_at_entry, tracer);
		if (result < 0)
			return result;
		tracer->must_hold |= result;
	}
	return 0;
}

static int follow(struct tracer *tracer, struct lead lead)
{
	const struct file_policy *policy = tracer->guards->policy;
	SCOPED_ROUTE struct route route = {0};
	int error = route_find(tracer->guards, lead.folder, lead.text, &route);
	tracer->must_hold |= route.is_lost;
	for (size_t i = 0; i < route.turns.count && !error; i++) {
		if (file_policy_may_change(policy, route.turns.items[i]))
			error = strings_add(&tracer->pins, route.turns.items[i]);
	}
	bool is_protected = file_rule_protecting(policy, lead.name, true).text;
	tracer->must_hold |= !error && is_protected && look_type(tracer->guards, route_end(&route));
	// A symlink on the way may yet give way to a folder, so every spelling counts.
	for (size_t i = 0; i < route.spellings.count && !error; i++) {
		const char *place = route.spellings.items[i];
		if (!file_policy_may_change(policy, place) ||
		    (is_protected && path_below(lead.folder, place)) ||
		    !(is_special(policy, lead.name) || file_rules_exempt(policy, place)))
			continue;
		if (strings_add(&tracer->places, place) < 0 || strings_add(&tracer->aliases, lead.name) < 0)
			return -ENOMEM;
		error = place == route_end(&route) ? look_through(tracer, place, lead.name) : 0;
	}
	return error;
}

static int follow_all(struct tracer *tracer)
{
	size_t shortages = tracer->guards->shortages;
	int error = 0;
	for (size_t i = 0; i < tracer->lead_count && !error; i++)
		error = follow(tracer, tracer->leads[i]);
	if (!error && shortages != tracer->guards->shortages)
		error = -ENFILE;
	return error;
}

static int add_guards(const struct tracer *tracer, enum guard_source source)
{
	int error = 0;
	for (size_t i = 0; i < tracer->places.count && !error; i++)
		error = guards_add(tracer->guards, GUARD_ALIAS, tracer->places.items[i],
				   tracer->aliases.items[i], source);
	for (size_t i = 0; i < tracer->pins.count && !error; i++)
		error = guards_add(tracer->guards, GUARD_PIN, tracer->pins.items[i], "", source);
	return error;
}

bool links_may_matter(const struct guards *guards, const char *path, const char *text)
{
	SCOPED_TRACER struct tracer tracer = {.guards = (struct guards *)guards};
	return add_first_leads(&tracer, path, text) < 0 || tracer.lead_count;
}

int links_judge(struct guards *guards, const char *path, const char *text)
{
	SCOPED_TRACER struct tracer tracer = {.guards = guards};
	int error = add_first_leads(&tracer, path, text);
	if (!error)
		error = follow_all(&tracer);
	if (!error && !tracer.must_hold)
		error = add_guards(&tracer, FROM_WORKLOAD);
	return error && error != -ENOSPC ? error : error || tracer.must_hold;
}

static bool is_known(const struct guards *guards, const struct lead *lead)
{
	SCOPED_MEM char *place = path_clean(lead->folder, lead->text);
	return place && guards_have(guards, GUARD_ALIAS, place, lead->name);
}

int links_note(struct guards *guards, const char *path, const char *text)
{
	SCOPED_TRACER struct tracer tracer = {.guards = guards};
	int error = add_lead(&tracer, path, "", path, text, "");
	if (error || !tracer.lead_count || is_known(guards, &tracer.leads[0]))
		return error;
	error = follow_all(&tracer);
	if (!error)
		error = add_guards(&tracer, FROM_HOST);
	if (!error && tracer.places.count)
		error = guards_add(guards, GUARD_SOURCE, tracer.leads[0].folder, "", FROM_HOST);
	return error == -ENOSPC ? 0 : error;
}
