// Names expire together, so they are best asked for together.
#include <errno.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/lookup.h"
#include "sentry/vfs/cache.h"

// A call costs about as much as asking for this many names in it.
#define NAMES_PER_CALL 12

// Gives references to the folder's stale names; none if there are more than `most`.
static size_t choose(struct dentry *folder, size_t most, struct dentry **chosen)
{
	size_t count = 0, seen = 0;
	nanos soon = clock_now() + node_lifetime(node_of(folder->inode)) / 4;
	list_for_each(child, &folder->children, struct dentry, sibling) {
		if (++seen > 4 * most)
			return 0;
		if (child->resident || dentry_is_fresh(child, soon))
			continue;
		if (count == most)
			return 0;
		chosen[count++] = child;
	}
	for (size_t i = 0; i < count; i++)
		dentry_get(chosen[i]);
	return count;
}

static void take_answer(struct gofer_call *call, struct dentry *folder, struct dentry *dentry)
{
	struct fs_attributes host;
	uint32_t error = cursor_u32(&call->wire.reply);
	if (!error)
		gofer_call_read_attributes(call, &host);
	if (!call->wire.reply.failed && (!error || error == ENOENT) && dentry->parent == folder)
		lookup_confirm(dentry, error ? NULL : &host, call->asked_at);
}

static void ask(struct dentry *folder, struct dentry **chosen, size_t count)
{
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_STAT_ENTRIES, grant_of(folder->inode));
	gofer_call_add_name(&call, folder, NO_LEAF);
	for (size_t i = 0; i < count; i++)
		buffer_add_string(&call.wire.request, chosen[i]->name.text);
	if (gofer_call_run(&call) < 0)
		return;
	for (size_t i = 0; i < count; i++)
		take_answer(&call, folder, chosen[i]);
}

bool renew_with_siblings(struct dentry *dentry)
{
	SCOPED_DENTRY struct dentry *held = dentry_get(dentry), *folder = dentry_get(dentry->parent);
	struct gofer_node *node = node_of(folder->inode);
	nanos now = clock_now();
	if (now - node->first_stale_at > node_lifetime(node)) {
		node->first_stale_at = now;
		node->stale_names = 0;
	}
	size_t misses = ++node->stale_names;
	if (misses & (misses - 1))
		return false;
	size_t most = min_size(misses * NAMES_PER_CALL, FS_MAX_ENTRIES);
	SCOPED_MEM struct dentry **chosen = mem_alloc_array(most, sizeof(struct dentry *));
	size_t count = chosen ? choose(folder, most, chosen) : 0;
	if (count > 1)
		ask(folder, chosen, count);
	for (size_t i = 0; i < count; i++)
		dentry_put(chosen[i]);
	return dentry->attached && dentry->parent == folder && dentry_is_fresh(dentry, now);
}
