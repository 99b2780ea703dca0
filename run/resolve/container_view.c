// A container's mounts, as grants and a view. Its places are followed here only to find out which mount hides
// which: the Sentry follows them again in its own tree, where no symlink can lead out.
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/glob.h"
#include "policy/path.h"
#include "run/resolve/container.h"
#include "run/resolve/defaults.h"

#define TMPFS_MODE 01777
#define DEV_MODE 0755

static int find_place(const struct policy *policy, const char *at, struct walk *out, struct failure *failure)
{
	int error = walk_view(policy, at, out);
	if (error == -ENOMEM)
		return error;
	if (error < 0 && error != -ENOENT)
		return refuse(failure, "nothing can be mounted at %s: %s", escaped(at).text,
			      strerror(-error));
	if (strcmp(out->path, "/") == 0)
		return refuse(failure, "nothing can be mounted at %s: it is the root", escaped(at).text);
	const struct view_entry *above = view_find(&policy->workload.view, out->path);
	if (above->kind == VIEW_PROC && strcmp(above->at, out->path) != 0)
		return refuse(failure, "nothing can be mounted at %s: it lies in /proc", escaped(at).text);
	return 0;
}

// What a mount hides is no part of the sandbox, so the gofer does not get it either.
static int cover(struct policy *policy, const struct view_entry *entry)
{
	view_remove_below(&policy->workload.view, entry->at);
	return view_put(&policy->workload.view, entry);
}

// The Sentry shows something else there, and the gofer refuses what is really there.
static int mask(struct policy *policy, const struct walk *place)
{
	char host[PATH_MAX];
	SCOPED_BUFFER struct buffer glob = {0};
	const struct view_entry *above = view_find(&policy->workload.view, place->path);
	if (place->mode && strcmp(above->at, place->path) != 0 && view_host_path(policy, place->path, host)) {
		glob_add_literal(&glob, host);
		if (glob.failed || strings_add(&policy->files.deny, buffer_text(&glob)) < 0)
			return -ENOMEM;
	}
	return cover(policy, &(struct view_entry){VIEW_MASK, place->path, .is_folder = S_ISDIR(place->mode)});
}

static int add_grant(struct policy *policy, const struct walk *source, struct view_entry entry)
{
	entry.kind = VIEW_GRANT;
	entry.grant = (uint32_t)policy->files.count;
	entry.is_folder = S_ISDIR(source->mode);
	int error = file_policy_add(&policy->files, source->path, entry.writable ? GRANT_WRITE : GRANT_READ,
				    entry.is_folder);
	return error < 0 ? error : cover(policy, &entry);
}

static int add_socket(struct policy *policy, const struct walk *source, const char *at)
{
	struct view_entry entry = {VIEW_SOCKET, at, .grant = (uint32_t)policy->network.sockets.count};
	return strings_add(&policy->network.sockets, source->path) < 0 ? -ENOMEM : cover(policy, &entry);
}

static int add_bind(struct policy *policy, const char *path, const struct walk *place,
		    struct view_entry entry, struct failure *failure)
{
	SCOPED_WALK struct walk source = {0};
	int error = walk_host(path, &source);
	if (error == -ENOMEM)
		return error;
	if (error == 0 && strcmp(source.path, "/dev/null") == 0 && S_ISREG(place->mode))
		return mask(policy, place);
	// An engine that may not mount a sysfs binds the host's.
	if (error == 0 && strcmp(source.path, "/sys") == 0)
		return cover(policy, &(struct view_entry){VIEW_SYS, entry.at, .is_folder = true});
	const char *problem = error < 0 ? strerror(-error) : NULL;
	if (!problem && is_kernel_path(source.path))
		problem = "the sandbox has its own /proc, /sys and /dev";
	if (!problem && !S_ISDIR(source.mode) && !S_ISREG(source.mode) && !S_ISSOCK(source.mode))
		problem = "it is not a folder, a regular file or a socket";
	if (!problem && place->mode && S_ISDIR(place->mode) != S_ISDIR(source.mode))
		problem = "one is a folder and the other is not";
	if (problem)
		return refuse(failure, "cannot mount %s at %s: %s", escaped(path).text,
			      escaped(entry.at).text, problem);
	return S_ISSOCK(source.mode) ? add_socket(policy, &source, entry.at)
				     : add_grant(policy, &source, entry);
}

// Adds where it went to `places`.
static int add_mount(struct policy *policy, const struct container_mount *mount, struct strings *places,
		     struct failure *failure)
{
	static const enum view_kind kinds[] = {[CONTAINER_TMPFS] = VIEW_SCRATCH,
					       [CONTAINER_PROC] = VIEW_PROC,
					       [CONTAINER_SYS] = VIEW_SYS,
					       [CONTAINER_DEV] = VIEW_DEV};
	SCOPED_WALK struct walk place = {0};
	int error = find_place(policy, mount->at, &place, failure);
	if (error == 0)
		error = strings_add(places, place.path);
	if (error < 0)
		return error;
	struct view_entry entry = {.at = place.path,
				   .writable = !mount->is_read_only,
				   .noexec = mount->noexec,
				   .obeys_set_id = !mount->nosuid};
	if (mount->kind == CONTAINER_BIND)
		return add_bind(policy, mount->source, &place, entry, failure);
	if (mount->kind == CONTAINER_DEV && strcmp(place.path, "/dev") != 0)
		return refuse(failure, "the devices cannot be mounted at %s, only at /dev",
			      escaped(place.path).text);
	entry.kind = kinds[mount->kind];
	entry.is_folder = true;
	entry.uid = mount->uid;
	entry.gid = mount->gid;
	entry.size = mount->size;
	entry.copies_up = mount->copies_up && mount->kind == CONTAINER_TMPFS;
	mode_t hidden_mode = place.mode & ALLPERMS ? place.mode & ALLPERMS : TMPFS_MODE;
	entry.mode = mount->mode ? mount->mode : mount->kind == CONTAINER_DEV ? DEV_MODE : hidden_mode;
	return cover(policy, &entry);
}

// Whether the bundle itself puts a later mount over it.
static bool is_replaced(const struct container *container, size_t index)
{
	for (size_t i = index + 1; i < container->mount_count; i++)
		if (path_below(container->mounts[index].at, container->mounts[i].at))
			return true;
	return false;
}

static bool is_hidden(const struct strings *places, size_t index)
{
	for (size_t i = index + 1; i < places->count; i++)
		if (path_below(places->items[index], places->items[i]))
			return true;
	return false;
}

// Whether a tmpfs starts with what a volume has there.
static bool copies_volume(const struct view *view, const char *path)
{
	const struct view_entry *origin = view_find_origin(view, path);
	return origin != view_find(view, path) && origin->kind == VIEW_GRANT && origin->at[1];
}

// Rules, masks and other mounts find a mount by its destination, so that must still lead to it. An image can
// lay its symlinks so that a mount hides one of them.
static int check_places(const struct container *container, const struct policy *policy,
			const struct strings *places, struct failure *failure)
{
	const struct view *view = &policy->workload.view;
	for (size_t i = 0; i < places->count; i++) {
		const char *at = container->mounts[i].at, *place = places->items[i];
		bool is_covered = is_hidden(places, i);
		if (is_covered && is_replaced(container, i))
			continue;
		SCOPED_WALK struct walk now = {0};
		int error = walk_view(policy, at, &now);
		if (error == -ENOMEM)
			return error;
		bool is_shown = strcmp(view_find(view, place)->at, place) == 0;
		if (strcmp(now.path, place) != 0 || (error < 0 && is_shown))
			return refuse(failure,
				      "nothing can be mounted at %s: a symlink on the way puts it at %s, "
				      "where that path then no longer leads",
				      escaped(at).text, escaped(place).text);
		if (is_covered && copies_volume(view, place))
			return refuse(failure,
				      "nothing can be mounted at %s: a symlink on the way to a mount puts a "
				      "copy of the volume over it",
				      escaped(at).text);
	}
	return 0;
}

// Mounts that lie in it stay as they are.
static int make_read_only(struct policy *policy, const struct walk *place)
{
	struct view *view = &policy->workload.view;
	struct view_entry entry = *view_find(view, place->path);
	bool is_mount = strcmp(entry.at, place->path) == 0;
	char host[PATH_MAX];
	entry.writable = false;
	entry.at = place->path;
	if (entry.kind != VIEW_GRANT)
		return view_put(view, is_mount ? &entry
					       : &(struct view_entry){VIEW_READ_ONLY, place->path,
								      .is_folder = true});
	if (!(S_ISDIR(place->mode) || S_ISREG(place->mode)) || !view_host_path(policy, place->path, host))
		return 0;
	entry.grant = (uint32_t)policy->files.count;
	entry.is_folder = S_ISDIR(place->mode);
	int error = file_policy_add(&policy->files, host, GRANT_READ, entry.is_folder);
	return error < 0 ? error : view_put(view, &entry);
}

// Only the Sentry knows what its own file systems hold. A place that is not present gets an empty path.
static int find_restricted(const struct policy *policy, const char *path, bool may_be_root, struct walk *out,
			   struct failure *failure)
{
	int error = walk_view(policy, path, out);
	walk_free(out);
	if (error < 0 && error != -ENOENT && error != -ENOTDIR)
		return refuse(failure, "cannot restrict %s: %s", escaped(path).text, strerror(-error));
	if (error < 0 && view_find(&policy->workload.view, out->path)->kind == VIEW_GRANT)
		out->path[0] = '\0';
	if (!may_be_root && strcmp(out->path, "/") == 0)
		return refuse(failure, "cannot mask %s: it is the root", escaped(path).text);
	return 0;
}

// All are found first, since one may hide a symlink on the way to another.
static int for_each_present(struct policy *policy, const struct strings *paths,
			    int (*apply)(struct policy *policy, const struct walk *place),
			    struct failure *failure)
{
	SCOPED_MEM struct walk *places = mem_alloc_array(paths->count + 1, sizeof *places);
	int error = places ? 0 : -ENOMEM;
	for (size_t i = 0; error == 0 && i < paths->count; i++)
		error = find_restricted(policy, paths->items[i], apply != mask, &places[i], failure);
	for (size_t i = 0; error == 0 && i < paths->count; i++)
		error = places[i].path[0] ? apply(policy, &places[i]) : 0;
	return error;
}

// Whether another mount lets the workload write that host path anyway.
static bool is_writable_elsewhere(const struct policy *policy, const char *path)
{
	const struct view *view = &policy->workload.view;
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count; entry++) {
		const char *rest = entry->kind == VIEW_GRANT && entry->writable
					   ? path_below(path, policy->files.grants[entry->grant].path)
					   : NULL;
		SCOPED_MEM char *inside = rest ? path_clean(entry->at, rest) : NULL;
		if (inside && view_find(view, inside) == entry)
			return true;
	}
	return false;
}

// Keeps the grants that are shown. The deepest decides in the gofer, so a read-only mount of part of a
// writable one would otherwise take writing away from that.
static int settle_grants(struct policy *policy, bool has_policy)
{
	struct view *view = &policy->workload.view;
	struct file_policy shown = {0};
	int error = 0;
	for (size_t i = 0; error == 0 && i < view->count; i++) {
		if (view->entries[i].kind != VIEW_GRANT)
			continue;
		const struct grant *grant = &policy->files.grants[view->entries[i].grant];
		error = file_policy_add(&shown, grant->path,
					is_writable_elsewhere(policy, grant->path) ? GRANT_WRITE : GRANT_READ,
					grant->is_folder);
		if (error == 0 && (i == 0 || !has_policy))
			shown.grants[shown.count - 1].role = GRANT_UNGUARDED;
	}
	for (uint32_t i = 0, index = 0; i < view->count; i++)
		if (view->entries[i].kind == VIEW_GRANT)
			view->entries[i].grant = index++;
	shown.deny = policy->files.deny;
	policy->files.deny = (struct strings){0};
	file_policy_free(&policy->files);
	policy->files = shown;
	return error;
}

static int add_root(const struct container *container, struct policy *policy, struct failure *failure)
{
	SCOPED_WALK struct walk root = {0};
	int error = walk_host(container->root, &root);
	if (error == 0 && !S_ISDIR(root.mode))
		error = -ENOTDIR;
	if (error < 0 || is_kernel_path(root.path))
		return refuse(failure, "cannot use %s as the root: %s", escaped(container->root).text,
			      strerror(error < 0 ? -error : EACCES));
	return add_grant(policy, &root,
			 (struct view_entry){
				 .at = "/", .writable = !container->root_is_read_only, .obeys_set_id = true});
}

static int add_mounts(const struct container *container, struct policy *policy, struct strings *places,
		      struct mount_names *written, struct failure *failure)
{
	const struct file_policy *files = &policy->files;
	SCOPED_STRINGS struct strings devices = {0};
	int error = mount_names_add(written, "/", &files->grants[0]);
	// Every container has the devices, whether or not it asks.
	if (error == 0)
		error = add_mount(policy, &(struct container_mount){CONTAINER_DEV, .at = "/dev"}, &devices,
				  failure);
	for (size_t i = 0; error == 0 && i < container->mount_count; i++) {
		size_t grant = files->count;
		error = add_mount(policy, &container->mounts[i], places, failure);
		if (error == 0 && grant < files->count && !is_replaced(container, i))
			error = mount_names_add(written, container->mounts[i].at, &files->grants[grant]);
	}
	return error;
}

int container_build_view(const struct container *container, struct policy *policy,
			 struct mount_names *written, struct failure *failure)
{
	SCOPED_STRINGS struct strings places = {0};
	int error = add_root(container, policy, failure);
	if (error == 0)
		error = add_mounts(container, policy, &places, written, failure);
	if (error == 0)
		error = check_places(container, policy, &places, failure);
	if (error == 0)
		error = for_each_present(policy, &container->read_only, make_read_only, failure);
	if (error == 0)
		error = for_each_present(policy, &container->masked, mask, failure);
	// A mask can hide a symlink too.
	if (error == 0)
		error = check_places(container, policy, &places, failure);
	return error < 0 ? error : settle_grants(policy, container->has_policy);
}
