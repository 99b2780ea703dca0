#include "gofer/fs/guard/survey.h"

#include <errno.h>

#include "base/alloc.h"
#include "gofer/fs/git/index.h"
#include "gofer/fs/guard/links.h"
#include "gofer/fs/guard/look.h"
#include "gofer/fs/guard/repository.h"
#include "policy/file_rules.h"
#include "policy/path.h"

#define MIN_PROTECTED_FOLDERS 1024
#define MAX_OUTSIDE_FOLDERS 16

// Folders in the order of their finding, of which the first `done` have been looked at.
struct queue {
	struct strings paths;
	size_t done, limit;
};

struct survey {
	struct guards *guards;
	size_t shortages; // when it began
	bool reads_index, is_cut_short, lists_git_folder;
	bool stays_outside; // of what can be changed
	struct queue ordinary, protected;
	struct queue nests;       // where git folders may lie: worktrees/, modules/ and the folders in that
	struct queue git_folders; // with a worktree each, or ""
	struct strings worktrees;
	struct strings children; // of the folder in hand, which may yet prove to be a git folder
	unsigned markers;
};

static void survey_free(struct survey *survey)
{
	struct strings *lists[] = {&survey->ordinary.paths,    &survey->protected.paths, &survey->nests.paths,
				   &survey->git_folders.paths, &survey->worktrees,       &survey->children};
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
}
#define SCOPED_SURVEY __attribute__((cleanup(survey_free)))

static struct survey survey_new(struct guards *guards, size_t folders)
{
	struct queue others = {.limit = max_size(folders, MIN_PROTECTED_FOLDERS)};
	return (struct survey){
		guards,          guards->shortages,    .ordinary.limit = folders, .protected = others,
		.nests = others, .git_folders = others};
}

static int enqueue(struct survey *survey, struct queue *queue, const char *path)
{
	if (survey->stays_outside && file_policy_may_change(survey->guards->policy, path))
		return 0;
	survey->is_cut_short |= queue->paths.count == queue->limit;
	return queue->paths.count == queue->limit ? 0 : strings_add(&queue->paths, path);
}

static int enqueue_git_folder(struct survey *survey, const char *path, const char *worktree)
{
	struct queue *queue = &survey->git_folders;
	for (size_t i = 0; !*worktree && i < queue->paths.count; i++) {
		if (strcmp(queue->paths.items[i], path) == 0)
			return 0;
	}
	int error = enqueue(survey, queue, path);
	return error || survey->worktrees.count == queue->paths.count
		       ? error
		       : strings_add(&survey->worktrees, worktree);
}

// Something in the folder `source` leads to `text` from `folder`.
static int guard_target(struct survey *survey, const char *source, const char *folder, const char *text)
{
	const struct file_policy *policy = survey->guards->policy;
	SCOPED_ROUTE struct route route = {0};
	int result = route_find(survey->guards, folder, text, &route);
	if (!result && file_policy_may_change(policy, route_end(&route)))
		result = guards_add(survey->guards, GUARD_SOURCE, source, "", FROM_HOST);
	if (!result)
		result = route_guard(survey->guards, folder, &route, FROM_HOST);
	if (result <= 0 || !(survey->stays_outside || file_policy_deepest(policy, route_end(&route))))
		return result < 0 ? result : 0;
	return enqueue(survey, &survey->protected, route_end(&route));
}

// Pins where one of git's pointers leads, and gives its real path in `end`.
static int pin(struct survey *survey, const char *path, char **end)
{
	SCOPED_ROUTE struct route route = {0};
	int error = route_find(survey->guards, "/", path, &route);
	const struct strings *lists[] = {&route.spellings, &route.turns};
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (size_t j = 0; j < lists[i]->count && !error; j++)
			error = guards_add(survey->guards, GUARD_PIN, lists[i]->items[j], "", FROM_HOST);
	}
	*end = error ? NULL : mem_strdup(route_end(&route));
	return *end ? 0 : -ENOMEM;
}

static int note_git_file(struct survey *survey, const char *path)
{
	SCOPED_MEM char *worktree = name_parent(path), *pointer = NULL, *folder = NULL;
	int error = worktree ? repository_read_pointer(survey->guards, path, &pointer) : -ENOMEM;
	if (!error && pointer)
		error = pin(survey, pointer, &folder);
	return error || !folder ? error : enqueue_git_folder(survey, folder, worktree);
}

static bool lies_in_target(const struct guards *guards, const char *path)
{
	for (const struct guard *each = guards->first; each; each = each->next) {
		if (each->kind == GUARD_TARGET && path_below(path, each->path))
			return !file_rules_unprotect(guards->policy, path, true);
	}
	return false;
}

static bool is_protected(const struct survey *survey, const char *path)
{
	return file_rule_protecting(survey->guards->policy, path, true).text ||
	       lies_in_target(survey->guards, path);
}

static int note_symlink(struct survey *survey, const char *path, const char *text)
{
	if (git_path_ends_with(path, strlen(path), ".git"))
		return note_git_file(survey, path);
	SCOPED_MEM char *folder = name_parent(path), *end = NULL;
	if (!folder)
		return -ENOMEM;
	if (is_protected(survey, path) || look_git_role(survey->guards, path))
		return guard_target(survey, folder, folder, text);
	// A symlink that stands for git's data is a pointer like any other.
	return survey->lists_git_folder ? pin(survey, path, &end) : links_note(survey->guards, path, text);
}

static int note_symlink_at(struct survey *survey, const char *path)
{
	struct link_target target;
	return look_link(survey->guards, path, &target) ? note_symlink(survey, path, target.text) : 0;
}

// The symlinks in the change folder are the workload's, and lead nowhere yet.
static bool is_dull(const struct survey *survey, const char *path, const char *leaf)
{
	const char *changes = survey->guards->policy->changes;
	return file_rules_is_package_folder(leaf) || strcmp(path, "/proc") == 0 ||
	       strcmp(path, "/sys") == 0 || (changes && strcmp(path, changes) == 0);
}

static int note_entry(void *context, const char *folder, const char *leaf, mode_t type)
{
	struct survey *survey = context;
	for (unsigned i = 0; i < GIT_MARKER_COUNT; i++)
		survey->markers |= leaf[0] == git_marker_names[i][0] && strcmp(leaf, git_marker_names[i]) == 0
					   ? 1U << i
					   : 0;
	bool is_git = leaf[0] == '.' && strcmp(leaf, ".git") == 0;
	if (!S_ISDIR(type) && !S_ISLNK(type) && !is_git)
		return 0;
	SCOPED_MEM char *path = name_join(folder, leaf);
	if (!path)
		return -ENOMEM;
	if (is_git)
		return S_ISDIR(type) ? enqueue_git_folder(survey, path, folder) : note_git_file(survey, path);
	if (S_ISLNK(type))
		return note_symlink_at(survey, path);
	return is_dull(survey, path, leaf) ? 0 : strings_adopt(&survey->children, TAKE(path));
}

static int list(struct survey *survey, const char *folder)
{
	strings_free(&survey->children);
	survey->markers = 0;
	int result = look_folder(survey->guards, folder, note_entry, survey);
	return result < 0 ? result : 0;
}

// The folders in it go to the same queue, unless they are protected.
static int survey_folder(struct survey *survey, struct queue *queue, const char *folder)
{
	int error = list(survey, folder);
	bool is_gits = git_markers_suffice(survey->markers);
	if (!error && is_gits)
		error = enqueue_git_folder(survey, folder, "");
	// Anybody can give a project's folder the markers, and a bare repository may have worktrees in it.
	if (is_gits && queue == &survey->nests)
		return error;
	bool spares_objects = is_gits && queue->limit != SIZE_MAX;
	for (size_t i = 0; i < survey->children.count && !error; i++) {
		const char *child = survey->children.items[i];
		if (!spares_objects || strcmp(strrchr(child, '/'), "/objects") != 0)
			error = enqueue(survey, is_protected(survey, child) ? &survey->protected : queue,
					child);
	}
	return error;
}

struct tracked {
	struct survey *survey;
	const char *worktree;
};

static int note_tracked(void *context, const char *name, mode_t mode, bool is_well_formed)
{
	const struct tracked *tracked = context;
	if (!S_ISLNK(mode) || !is_well_formed || !name_is_plain(name))
		return 0;
	SCOPED_MEM char *path = name_join(tracked->worktree, name);
	return path ? note_symlink_at(tracked->survey, path) : -ENOMEM;
}

static int survey_index(struct survey *survey, const char *folder, const char *worktree)
{
	SCOPED_MEM char *path = name_join(folder, "index");
	SCOPED_BUFFER struct buffer index = {0};
	int error = path ? look_file(survey->guards, path, GIT_MAX_INDEX_SIZE, &index) : -ENOMEM;
	return error ? error : git_index_visit(&index, note_tracked, &(struct tracked){survey, worktree});
}

// Where the folder of hooks holds the whole worktree, only the hooks in it are guarded.
static int guard_hooks_at(struct survey *survey, const char *source, const char *worktree, const char *text)
{
	SCOPED_ROUTE struct route route = {0};
	int error = route_find(survey->guards, worktree, text, &route);
	bool holds_worktree = !error && path_below(worktree, route_end(&route));
	for (const char *const *name = git_hook_names; holds_worktree && *name && !error; name++)
		error = guard_target(survey, source, route_end(&route), *name);
	return error ? error : guard_target(survey, source, worktree, text);
}

static int guard_hooks(struct survey *survey, const struct repository *repository, const char *folder,
		       const char *worktree)
{
	int error = 0;
	for (size_t i = 0; i < repository->hooks.count && !error; i++)
		error = guard_hooks_at(survey, folder, worktree, repository->hooks.items[i]);
	return error;
}

static int guard_what_it_names(struct survey *survey, const char *folder, const char *worktree)
{
	SCOPED_REPOSITORY struct repository repository = {0};
	int error = repository_read(survey->guards, folder, &repository);
	if (!error)
		error = enqueue_git_folder(survey, repository.common, "");
	// A push runs its hooks in the git folder, and so does all else in a bare repository.
	if (!error)
		error = guard_hooks(survey, &repository, folder, folder);
	if (!error && *worktree)
		error = guard_hooks(survey, &repository, folder, worktree);
	for (size_t i = 0; i < repository.includes.count && !error; i++)
		error = guard_target(survey, folder, folder, repository.includes.items[i]);
	for (size_t i = 0; i < repository.pointers.count && !error; i++) {
		SCOPED_MEM char *end = NULL;
		error = pin(survey, repository.pointers.items[i], &end);
	}
	for (size_t i = 0; i < repository.worktrees.count && !error; i++) {
		SCOPED_MEM char *end = NULL;
		error = pin(survey, repository.worktrees.items[i], &end);
		if (!error)
			error = guard_hooks(survey, &repository, folder, end);
	}
	return error;
}

static int survey_git_folder(struct survey *survey, const char *folder, const char *named_worktree)
{
	SCOPED_MEM char *parent = name_parent(folder);
	if (!parent)
		return -ENOMEM;
	bool is_at_home = !*named_worktree && git_path_ends_with(folder, strlen(folder), ".git");
	const char *worktree = is_at_home ? parent : named_worktree;
	survey->lists_git_folder = true;
	int error = list(survey, folder);
	survey->lists_git_folder = false;
	for (size_t i = 0; i < survey->children.count && !error; i++) {
		const char *child = survey->children.items[i], *leaf = strrchr(child, '/') + 1;
		if (strcmp(leaf, "hooks") == 0)
			error = enqueue(survey, &survey->protected, child);
		else if (strcmp(leaf, "modules") == 0 || strcmp(leaf, "worktrees") == 0)
			error = enqueue(survey, &survey->nests, child);
	}
	if (!error)
		error = guard_what_it_names(survey, folder, worktree);
	return error || !survey->reads_index || !*named_worktree ? error
								 : survey_index(survey, folder, worktree);
}

static int finish(struct survey *survey)
{
	struct queue *git = &survey->git_folders;
	struct queue *queues[] = {git, &survey->nests, &survey->protected, &survey->ordinary};
	int error = 0;
	for (size_t i = 0; i < ARRAY_SIZE(queues) && !error;) {
		struct queue *queue = queues[i];
		if (queue->done == queue->paths.count) {
			i++;
			continue;
		}
		size_t next = queue->done++;
		error = queue == git ? survey_git_folder(survey, git->paths.items[next],
							 survey->worktrees.items[next])
				     : survey_folder(survey, queue, queue->paths.items[next]);
		i = 0;
	}
	return error || survey->shortages == survey->guards->shortages ? error : -ENFILE;
}

int survey_tree(struct guards *guards, const char *top, struct survey_plan plan)
{
	SCOPED_SURVEY struct survey survey = survey_new(guards, plan.folders);
	survey.reads_index = plan.reads_index;
	int error = git_path_ends_with(top, strlen(top), ".git") ? enqueue_git_folder(&survey, top, "")
								 : enqueue(&survey, &survey.ordinary, top);
	if (!error)
		error = finish(&survey);
	if (!error && plan.seen && !survey.is_cut_short) {
		*plan.seen = survey.ordinary.paths;
		survey.ordinary.paths = (struct strings){0};
	}
	return error;
}

static int note_repository(struct survey *survey, const char *worktree, size_t length)
{
	SCOPED_MEM char *path = mem_printf("%.*s/.git", (int)length, worktree);
	mode_t type = path ? look_type(survey->guards, path) : 0;
	if (!type)
		return path ? 0 : -ENOMEM;
	return S_ISDIR(type) ? enqueue_git_folder(survey, path, "") : note_git_file(survey, path);
}

static int note_repositories_above(struct survey *survey, const char *top)
{
	int error = 0;
	for (const char *end = top; !error && (end = strchr(end + 1, '/'));)
		error = note_repository(survey, top, (size_t)(end - top));
	return error;
}

int survey_above(struct guards *guards, const char *top)
{
	SCOPED_SURVEY struct survey survey = survey_new(guards, 0);
	int error = note_repositories_above(&survey, top);
	return error ? error : finish(&survey);
}

// As a name at any depth, a path that climbs is covered by what is left of it.
static int add_hook_name(const char *text, struct strings *names)
{
	SCOPED_MEM char *path = path_clean("/", text);
	if (!path)
		return -ENOMEM;
	if (path[1])
		return strcmp(path, "/.git/hooks") == 0 ? 0 : strings_add(names, path + 1);
	int error = 0;
	for (const char *const *name = git_hook_names; *name && !error; name++)
		error = strings_add(names, *name);
	return error;
}

static int note_shared_settings(struct survey *survey, const struct strings *files,
				struct strings *hook_names)
{
	SCOPED_REPOSITORY struct repository shared = {0};
	int error = 0;
	for (size_t i = 0; i < files->count && !error; i++)
		error = strings_add(&shared.includes, files->items[i]);
	if (!error)
		error = repository_read_includes(survey->guards, "/", &shared);
	for (size_t i = files->count; i < shared.includes.count && !error; i++)
		error = guard_target(survey, "/", "/", shared.includes.items[i]);
	for (size_t i = 0; i < shared.hooks.count && !error; i++) {
		const char *hooks = shared.hooks.items[i];
		error = hooks[0] == '/' ? guard_target(survey, "/", "/", hooks)
					: add_hook_name(hooks, hook_names);
	}
	return error;
}

int survey_outside(struct guards *guards, const struct strings *settings, struct strings *hook_names)
{
	const struct file_policy *policy = guards->policy;
	SCOPED_SURVEY struct survey survey = survey_new(guards, 0);
	survey.stays_outside = true;
	survey.nests.limit = 0;
	survey.protected.limit = MAX_OUTSIDE_FOLDERS;
	int error = note_shared_settings(&survey, settings, hook_names);
	for (const struct grant *grant = policy->grants; grant < policy->grants + policy->count; grant++) {
		if (!error && grant->access != GRANT_READ)
			error = note_repositories_above(&survey, grant->path);
		if (!error && grant->access != GRANT_READ)
			error = note_repository(&survey, grant->path, strlen(grant->path));
	}
	return error ? error : finish(&survey);
}

int survey_symlink(struct guards *guards, const char *path, const char *text)
{
	if (git_path_ends_with(path, strlen(path), ".git") && guards_have(guards, GUARD_PIN, path, ""))
		return 0;
	SCOPED_SURVEY struct survey survey = survey_new(guards, 0);
	int error = note_symlink(&survey, path, text);
	return error ? error : finish(&survey);
}
