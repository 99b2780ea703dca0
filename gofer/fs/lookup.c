// The requests that only look: at a path, a file or a filesystem.
#include <errno.h>
#include <string.h>
#include <sys/statfs.h>

#include "base/host.h"
#include "gofer/fs/guarded.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

struct walk {
	struct found current;
	struct buffer path; // of `current`; kept only where a rule or a layer may need it
	struct buffer *reply;
};

static void walk_release(struct walk *walk)
{
	found_release(&walk->current);
	buffer_free(&walk->path);
}
#define SCOPED_WALK __attribute__((cleanup(walk_release)))

static bool needs_path(const struct root *root)
{
	return root->layer || root->may_deny;
}

static int find_next(struct walk *walk, const char *leaf, struct found *out)
{
	const struct root *root = walk->current.root;
	if (needs_path(root)) {
		buffer_add_text(&walk->path, walk->path.length ? "/" : "");
		buffer_add_text(&walk->path, leaf);
	}
	if (walk->path.failed)
		return -ENOMEM;
	if (layer_is_in_use(root) && root->grant->is_folder)
		return rules_find(root->gofer, &(struct object){.name = {root, walk->path.data}}, TO_LOOK,
				  out);
	return tree_find_at(root, &(struct place){walk->current.fd, leaf, false}, 0, out);
}

static int read_target(const struct walk *walk, struct link_target *target)
{
	struct file_name name = {walk->current.root, buffer_text(&walk->path)};
	if (rules_hide_target(name))
		return 0;
	int error = tree_link_target(walk->current.fd, target);
	if (!error && !walk->current.attributes.object)
		error = guarded_note_symlink(name, target->text);
	return error;
}

static int walk_step(struct walk *walk, const char *leaf)
{
	struct found next = NOT_FOUND;
	int error = find_next(walk, leaf, &next);
	// The host's /proc cannot be entered, but must be seen, for the Sentry to mount its own there.
	if (error == -EACCES && tree_stat(walk->current.fd, leaf, &next.attributes) == 0 &&
	    S_ISDIR(next.attributes.mode))
		buffer_add(walk->reply, &next.attributes, sizeof next.attributes);
	if (error)
		return error;
	found_release(&walk->current);
	walk->current = next;

	struct link_target target;
	target.text[0] = '\0';
	error = S_ISLNK(next.attributes.mode) ? read_target(walk, &target) : 0;
	if (error)
		return error;
	buffer_add(walk->reply, &next.attributes, sizeof next.attributes);
	if (S_ISLNK(next.attributes.mode))
		buffer_add_string(walk->reply, target.text);
	return 0;
}

// Nothing is walked on from the last part, so unless it is a symlink it need not be opened.
static int walk_last_step(struct walk *walk, const char *leaf)
{
	struct fs_attributes attributes;
	if (layer_is_in_use(walk->current.root))
		return walk_step(walk, leaf);
	int error = tree_stat(walk->current.fd, leaf, &attributes);
	if (!error && S_ISLNK(attributes.mode))
		return walk_step(walk, leaf);
	if (!error)
		buffer_add(walk->reply, &attributes, sizeof attributes);
	return error;
}

int serve_walk(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object start = {.name = name_read(gofer, &request->body)};
	const char *path = name_read_path(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_WALK struct walk walk = {.current = NOT_FOUND, .reply = &request->reply};
	int error = rules_find(gofer, &start, TO_LOOK, &walk.current);
	if (error)
		return error;
	if (needs_path(start.name.root))
		buffer_add_text(&walk.path, start.name.path);
	for (int step = 0; step < FS_MAX_WALK && *path && !error; step++) {
		char leaf[NAME_MAX + 1];
		size_t length = strcspn(path, "/");
		*(char *)mempcpy(leaf, path, length) = '\0';
		path += length + (path[length] == '/');
		error = *path ? walk_step(&walk, leaf) : walk_last_step(&walk, leaf);
		if (S_ISLNK(walk.current.attributes.mode))
			break;
	}
	return -error;
}

static int find_sole_object(struct fs_gofer *gofer, struct wire_request *request, struct found *out)
{
	struct object object = name_read_object(gofer, &request->body);
	return cursor_finished(&request->body) ? rules_find(gofer, &object, TO_LOOK, out) : -EPROTO;
}

int serve_stat(struct fs_gofer *gofer, struct wire_request *request)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = find_sole_object(gofer, request, &found);
	if (error)
		return error;
	buffer_add(&request->reply, &found.attributes, sizeof found.attributes);
	return root_is_staged(found.root);
}

int serve_stat_roots(struct fs_gofer *gofer, struct wire_request *request)
{
	if (!cursor_finished(&request->body))
		return -EPROTO;
	for (size_t i = 0; i < min_size(gofer->policy->count, FS_MAX_ROOTS); i++) {
		SCOPED_FOUND struct found found = NOT_FOUND;
		struct object object = {.name = {&gofer->roots[i], ""}};
		struct fs_root root = {.code = rules_find(gofer, &object, TO_LOOK, &found)};
		if (root.code == 0)
			root = (struct fs_root){root_is_staged(found.root), found.attributes};
		buffer_add(&request->reply, &root, sizeof root);
	}
	return 0;
}

int serve_read_link(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found found = NOT_FOUND;
	struct link_target target;
	int error = rules_find(gofer, &object, TO_READ, &found);
	if (!error)
		error = tree_link_target(found.fd, &target);
	if (!error && !object.handle && !found.attributes.object)
		error = guarded_note_symlink(object.name, target.text);
	if (!error)
		buffer_add_string(&request->reply, target.text);
	return error;
}

int serve_statfs(struct fs_gofer *gofer, struct wire_request *request)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	struct statfs host;
	int error = find_sole_object(gofer, request, &found);
	if (!error)
		error = (int)host_result(fstatfs(found.fd, &host));
	if (error)
		return error;
	struct fs_usage usage = {
		.type = (uint64_t)host.f_type,
		.block_size = (uint64_t)host.f_bsize,
		.name_limit = (uint64_t)host.f_namelen,
		.blocks = host.f_blocks,
		.free_blocks = host.f_bfree,
		.available_blocks = host.f_bavail,
		.files = host.f_files,
		.free_files = host.f_ffree,
	};
	buffer_add(&request->reply, &usage, sizeof usage);
	return 0;
}
