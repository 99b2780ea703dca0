#include "gofer/fs/gofer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "gofer/fs/git/folders.h"
#include "gofer/fs/guarded.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"
#include "policy/path.h"

static const struct operation {
	request_server *serve;
	enum names_use names;
} operations[FS_OPERATION_END] = {
	[FS_WALK] = {serve_walk, NAMES_UNLOCKED},
	[FS_STAT] = {serve_stat, NAMES_UNLOCKED},
	[FS_STAT_ROOTS] = {serve_stat_roots, NAMES_UNLOCKED},
	[FS_READ_LINK] = {serve_read_link, NAMES_UNLOCKED},
	[FS_LIST] = {serve_list, NAMES_UNLOCKED},
	[FS_AHEAD] = {serve_ahead, NAMES_UNLOCKED},
	[FS_STAT_ENTRIES] = {serve_stat_entries, NAMES_UNLOCKED},
	[FS_STATFS] = {serve_statfs, NAMES_UNLOCKED},
	[FS_OPEN] = {serve_open, NAMES_UNLOCKED}, // takes the lock itself, and only to write
	[FS_MAKE_FOLDER] = {serve_make_folder, NAMES_SHARED},
	[FS_MAKE_SYMLINK] = {serve_make_symlink, NAMES_SHARED},
	[FS_LINK] = {serve_link, NAMES_SHARED},
	[FS_REMOVE] = {serve_remove, NAMES_SHARED},
	[FS_RENAME] = {serve_rename, NAMES_EXCLUSIVE},
	[FS_CHANGE] = {serve_change, NAMES_SHARED},
	[FS_GET_XATTR] = {serve_get_xattr, NAMES_UNLOCKED},
	[FS_LIST_XATTRS] = {serve_list_xattrs, NAMES_UNLOCKED},
	[FS_SET_XATTR] = {serve_set_xattr, NAMES_SHARED},
	[FS_REMOVE_XATTR] = {serve_remove_xattr, NAMES_SHARED},
	[FS_IO] = {serve_io, NAMES_UNLOCKED},
	[FS_WATCH] = {serve_watch, NAMES_UNLOCKED},
	[FS_UNWATCH] = {serve_unwatch, NAMES_UNLOCKED},
	[FS_READ_EVENTS] = {serve_read_events, NAMES_UNLOCKED},
	[FS_MEASURE] = {serve_measure, NAMES_UNLOCKED},
	[FS_SETTLE] = {serve_settle, NAMES_EXCLUSIVE},
	[FS_CLOSE] = {serve_close, NAMES_UNLOCKED},
};

static bool holds_narrower_grant(const struct file_policy *policy, const struct grant *outer)
{
	for (size_t i = 0; i < policy->count; i++) {
		if (policy->grants[i].access != GRANT_WRITE &&
		    path_below(policy->grants[i].path, outer->path))
			return true;
	}
	return false;
}

static int open_root(const struct file_policy *policy, struct root *root)
{
	const struct grant *grant = root->grant;
	root->holds_narrower_grant = grant->access == GRANT_WRITE && holds_narrower_grant(policy, grant);
	root->may_deny = rules_may_deny_in(policy, grant);
	if (grant->access != GRANT_READ) {
		root->layer = mem_alloc(sizeof *root->layer);
		if (!root->layer)
			return -ENOMEM;
	}
	return tree_open_root(root);
}

static int open_roots(struct fs_gofer *gofer)
{
	const struct file_policy *policy = gofer->policy;
	for (size_t i = 0; i < policy->count; i++)
		gofer->roots[i] = (struct root){.gofer = gofer, .grant = &policy->grants[i], .folder = -1};
	for (size_t i = 0; i < policy->count; i++) {
		struct root *root = &gofer->roots[i];
		int error = open_root(policy, root);
		if (error) {
			log_error("cannot grant %s: %s", root->grant->path, strerror(-error));
			return error;
		}
	}
	int error = store_open(&gofer->store, policy->changes);
	if (error)
		log_error("cannot keep changes in %s: %s", policy->changes, strerror(-error));
	return error;
}

int fs_gofer_open(struct fs_gofer *gofer, const struct file_policy *policy, enum wire_transport transport,
		  pid_t sentry_group)
{
	*gofer = (struct fs_gofer){
		.policy = policy,
		.roots = mem_alloc_array(policy->count, sizeof *gofer->roots),
		.transport = transport,
		.sentry_group = sentry_group,
		.own_descriptors = -1,
		.names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.store = {.folder = -1, .objects = -1},
		.journal.fd = -1,
		.guards = {policy, guarded_open},
		.handles.lock = PTHREAD_MUTEX_INITIALIZER,
		.inotify_lock = PTHREAD_MUTEX_INITIALIZER,
		.inotify = -1,
	};
	if (!gofer->roots) {
		log_error("out of memory");
		return -ENOMEM;
	}
	int error = open_roots(gofer);
	if (!error)
		gofer->own_descriptors =
			(int)host_result(open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (!error && gofer->own_descriptors < 0) {
		error = gofer->own_descriptors;
		log_error("cannot open /proc/self/fd: %s; is /proc mounted?", strerror(-error));
	}
	if (error)
		fs_gofer_close(gofer);
	return error;
}

void fs_gofer_close(struct fs_gofer *gofer)
{
	for (size_t i = 0; i < gofer->policy->count; i++) {
		struct root *root = &gofer->roots[i];
		host_close(&root->folder);
		if (root->layer)
			entry_tree_free(&root->layer->entries);
		mem_free(root->layer);
	}
	mem_free(gofer->roots);
	store_close(&gofer->store);
	journal_close(&gofer->journal);
	git_folders_forget(gofer);
	guarded_forget(gofer);
	handles_free(&gofer->handles);
	host_close(&gofer->own_descriptors);
	host_close(&gofer->inotify);
}

static void release_handles(struct fs_gofer *gofer, struct cursor *body)
{
	uint32_t count = cursor_u32(body);
	body->failed |= count > FS_MAX_RELEASED;
	for (uint32_t i = 0; i < count && !body->failed; i++)
		handles_remove(&gofer->handles, cursor_u64(body));
}

int serve_locked(struct fs_gofer *gofer, enum names_use names, request_server *serve,
		 struct wire_request *request)
{
	if (names == NAMES_UNLOCKED)
		return serve(gofer, request);
	if (names == NAMES_SHARED) {
		struct cursor body = request->body;
		pthread_rwlock_rdlock(&gofer->names);
		int result = serve(gofer, request);
		pthread_rwlock_unlock(&gofer->names);
		if (result != RULES_NEED_EXCLUSIVE)
			return result;
		request->body = body;
	}
	pthread_rwlock_wrlock(&gofer->names);
	gofer->names_are_exclusive = true;
	int result = serve(gofer, request);
	gofer->names_are_exclusive = false;
	pthread_rwlock_unlock(&gofer->names);
	return result;
}

// The host reports a close, or a file's end, when its last descriptor goes. That must not be ours, later.
static bool follows_closes(const struct fs_gofer *gofer, int32_t operation)
{
	return operation == FS_WATCH ||
	       (gofer->is_watching &&
		(operation == FS_CLOSE || operation == FS_REMOVE || operation == FS_RENAME));
}

int fs_gofer_serve(void *context, struct wire_request *request)
{
	struct fs_gofer *gofer = context;
	if (request->operation < WIRE_FIRST_OPERATION || request->operation >= FS_OPERATION_END)
		return -ENOSYS;
	const struct operation *operation = &operations[request->operation];
	if (follows_closes(gofer, request->operation))
		wire_await_passed_descriptors();
	release_handles(gofer, &request->body);
	return serve_locked(gofer, operation->names, operation->serve, request);
}
