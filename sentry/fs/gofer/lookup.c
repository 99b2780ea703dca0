// Filling the name cache. Each call brings back as much as the next ones would ask for: the rest of the path,
// a descriptor for a file that is about to be read, the attributes of a folder's entries.
#include "sentry/fs/gofer/lookup.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/ahead.h"
#include "sentry/fs/gofer/operations.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/folder.h"

// Entries beyond these would expire or be evicted before their turn came.
#define MAX_PRIMED_ENTRIES 4096
// Stale whenever the clock started, and older than anything that a node knows.
#define LONG_AGO (-SYSTEM_LIFETIME)

// A reference to the entry that stands, or NULL if there is no memory.
static struct dentry *fill(struct dentry *folder, struct name name, const struct fs_attributes *host,
			   nanos asked_at)
{
	SCOPED_INODE struct inode *inode = node_obtain(grant_of(folder->inode), host, asked_at);
	return inode ? dentry_fill(folder, name, inode, asked_at) : NULL;
}

static bool leads_to(const struct dentry *dentry, const struct fs_attributes *host)
{
	return dentry->inode && dentry->inode->ops == &gofer_inode_ops &&
	       node_is(node_of(dentry->inode), host);
}

bool lookup_confirm(struct dentry *dentry, const struct fs_attributes *host, nanos asked_at)
{
	if (dentry_is_removed(dentry) || (host ? !leads_to(dentry, host) : dentry->inode != NULL))
		return false;
	if (host)
		node_update(node_of(dentry->inode), host, asked_at);
	dentry_renew(dentry, asked_at);
	return true;
}

static bool is_plain(struct name name)
{
	return name.length && name.length <= NAME_MAX && !memchr(name.text, '/', name.length) &&
	       !name_is(name, ".") && !name_is(name, "..");
}

// The name, and those after it that can be asked for in the same call.
static size_t split_walk(const struct lookup *lookup, struct name parts[FS_MAX_WALK])
{
	size_t count = 0;
	parts[count++] = lookup->name;
	for (const char *rest = lookup->rest; count < FS_MAX_WALK; rest += parts[count++].length) {
		rest += strspn(rest, "/");
		parts[count] = (struct name){rest, strcspn(rest, "/")};
		if (!is_plain(parts[count]))
			break;
	}
	return count;
}

static void add_walk(struct buffer *request, const struct name *parts, size_t count)
{
	size_t size = 0;
	for (size_t i = 0; i < count; i++)
		size += parts[i].length + 1;
	buffer_add_u32(request, (uint32_t)size);
	for (size_t i = 0; i < count; i++) {
		buffer_add(request, parts[i].text, parts[i].length);
		buffer_add_u8(request, i + 1 < count ? '/' : '\0');
	}
}

// Records the next part of a walk's reply. `ending` is the errno with which the walk ended.
static int take_step(struct gofer_call *call, int ending, struct dentry *folder, struct name name,
		     struct dentry **out)
{
	if (!call->wire.reply.left) {
		if (ending != ENOENT)
			return ending > 0 && ending < ERESTARTSYS ? -ending : -EIO;
		*out = dentry_fill(folder, name, NULL, call->asked_at);
		return *out ? 0 : -ENOMEM;
	}
	struct fs_attributes host;
	gofer_call_read_attributes(call, &host);
	const char *target = S_ISLNK(host.mode) ? cursor_string(&call->wire.reply) : NULL;
	if (call->wire.reply.failed)
		return -EIO;
	*out = fill(folder, name, &host, call->asked_at);
	if (!*out)
		return -ENOMEM;
	if (!leads_to(*out, &host))
		return 0;
	struct gofer_node *node = node_of((*out)->inode);
	if (target && *target && !node->target)
		node->target = mem_strdup(target);
	return S_ISDIR(host.mode);
}

static int walk(const struct lookup *lookup, struct dentry **out)
{
	struct name parts[FS_MAX_WALK];
	size_t count = split_walk(lookup, parts);
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_WALK, grant_of(lookup->folder->inode));
	gofer_call_add_name(&call, lookup->folder, NO_LEAF);
	add_walk(&call.wire.request, parts, count);
	int ending = gofer_call_run(&call);
	if (ending < 0)
		return node_call_result(lookup->folder, ending) == -ESTALE ? -ENOENT : ending;

	int goes_on = take_step(&call, ending, lookup->folder, parts[0], out);
	if (goes_on < 0)
		return goes_on;
	SCOPED_DENTRY struct dentry *folder = dentry_get(*out);
	for (size_t i = 1; i < count && goes_on > 0; i++) {
		struct dentry *next = NULL;
		goes_on = take_step(&call, ending, folder, parts[i], &next);
		dentry_put(folder);
		folder = next;
	}
	return 0;
}

static bool is_about_to_be_read(const struct lookup *lookup, const struct dentry *known)
{
	if (*lookup->rest || (lookup->open_flags & (O_ACCMODE | O_PATH | O_DIRECTORY | O_CREAT | O_TRUNC)))
		return false;
	if (!known || !known->inode)
		return true;
	return known->inode->ops == &gofer_inode_ops && inode_is_regular(known->inode) &&
	       list_is_empty(&node_of(known->inode)->host_files);
}

// Leaves the descriptor in the cache, where the open that follows finds it.
static int look_up_by_opening(const struct lookup *lookup, struct dentry **out)
{
	nanos asked_at = clock_now();
	struct host_opening opening;
	int result = host_file_open(lookup->folder, lookup->name, FS_OPEN_READ, 0, &opening);
	// Opening it after a walk would only be refused once more.
	if (result == -EACCES)
		return result;
	if (result < 0 && result != -ENOENT)
		return walk(lookup, out);
	if (result < 0) {
		*out = dentry_fill(lookup->folder, lookup->name, NULL, asked_at);
	} else {
		*out = fill(lookup->folder, lookup->name, &opening.attributes, opening.file->asked_at);
		if (*out && leads_to(*out, &opening.attributes))
			host_file_attach(opening.file, node_of((*out)->inode));
		host_file_put(opening.file);
	}
	return *out ? 0 : -ENOMEM;
}

// Then the host itself says if the name is taken, and nothing else can refuse first.
static bool is_about_to_be_made(const struct lookup *lookup, const struct dentry *known)
{
	return !known && !*lookup->rest &&
	       (lookup->open_flags & (O_CREAT | O_EXCL | O_PATH)) == (O_CREAT | O_EXCL) &&
	       grant_of(lookup->folder->inode)->writable &&
	       inode_permit(lookup->task, lookup->folder->inode, W_OK | X_OK) == 0;
}

static bool is_fetched_ahead(struct dentry *known)
{
	nanos now = clock_now();
	ahead_visit(known);
	return known->attached && dentry_is_fresh(known, now);
}

static bool was_listed_briefly(const struct lookup *lookup, const struct dentry *known)
{
	return known ? known->known_at == LONG_AGO
		     : node_of(lookup->folder->inode)->has_unsketched_files &&
			       ahead_passes_over(lookup->name);
}

int gofer_lookup(const struct lookup *lookup, struct dentry **out)
{
	if (lookup->name.length > NAME_MAX)
		return -ENAMETOOLONG;
	struct dentry *known = dentry_peek(lookup->folder, lookup->name);
	if (is_about_to_be_made(lookup, known))
		return -ENOENT;
	bool is_read = is_about_to_be_read(lookup, known);
	if (!is_read && was_listed_briefly(lookup, known))
		ahead_want_attributes();
	if (known && !*lookup->rest) {
		SCOPED_DENTRY struct dentry *held = dentry_get(known);
		if (is_read && known->inode ? is_fetched_ahead(known) : renew_with_siblings(known)) {
			*out = TAKE(held);
			return 0;
		}
	}
	return is_read ? look_up_by_opening(lookup, out) : walk(lookup, out);
}

// A file of which only the name is known gets an entry that is stale from the start, for a scan to find.
static void sketch(struct dentry *folder, struct name name, struct fs_attributes host)
{
	if (!S_ISREG(host.mode))
		return;
	host.device = node_of(folder->inode)->host_device;
	if (ahead_passes_over(name))
		node_of(folder->inode)->has_unsketched_files = true;
	else if (!dentry_peek(folder, name))
		dentry_put(fill(folder, name, &host, LONG_AGO));
}

static void take_entry(struct cursor *reply, enum fs_entry_kind kind, struct entry_sink *sink)
{
	struct name name = name_of(cursor_string(reply));
	struct fs_attributes host = {.mode = S_IFREG};
	if (kind == FS_ENTRY_BRIEF) {
		host.inode = cursor_u64(reply);
	} else {
		sink->position = cursor_u64(reply);
		cursor_copy(reply, &host, sizeof host);
	}
	reply->failed |= !is_plain(name) || host.size > INT64_MAX;
	if (sink->listing && !reply->failed)
		listing_add(sink->listing, name, host.inode, host.mode);
	if (!sink->folder || reply->failed || !(host.mode & S_IFMT) || sink->count++ >= MAX_PRIMED_ENTRIES)
		return;
	if (host.links)
		dentry_put(fill(sink->folder, name, &host, sink->asked_at));
	else
		sketch(sink->folder, name, host);
}

void lookup_take_entries(struct cursor *reply, struct entry_sink *sink)
{
	for (enum fs_entry_kind kind; (kind = cursor_u8(reply)) != FS_ENTRY_NONE;)
		take_entry(reply, kind, sink);
}

// `handle` is 0 until the gofer has given one. Gives 1 if there may be more.
static int read_entries(struct entry_sink *sink, uint64_t *handle)
{
	SCOPED_GOFER_CALL struct gofer_call call =
		*handle ? gofer_call_begin(FS_LIST, NULL) : node_call_begin(FS_LIST, sink->folder);
	if (*handle)
		buffer_add_u64(&call.wire.request, *handle);
	buffer_add_u64(&call.wire.request, sink->position);
	int more = gofer_call_run(&call);
	if (more < 0)
		return node_call_result(sink->folder, more) == -ESTALE ? -ENOENT : more;
	const uint8_t *start = call.wire.reply.at;
	sink->asked_at = call.asked_at;
	lookup_take_entries(&call.wire.reply, sink);
	struct gofer_node *node = node_of(sink->folder->inode);
	if (!more && !*handle && !call.wire.reply.failed && node_lifetime(node) == SYSTEM_LIFETIME)
		ahead_keep_listing(node, start, (size_t)(call.wire.reply.at - start), call.asked_at);
	uint64_t given = cursor_u64(&call.wire.reply);
	if (given)
		*handle = given;
	return cursor_finished(&call.wire.reply) && (!more || *handle) ? more : -EIO;
}

int gofer_list(struct task *task, struct dentry *folder, struct listing *listing)
{
	ahead_visit(folder);
	struct entry_sink sink = {.listing = listing};
	struct cursor fetched = ahead_take_listing(node_of(folder->inode));
	if (!fetched.failed) {
		lookup_take_entries(&fetched, &sink);
		return 0;
	}
	sink.folder = folder;
	uint64_t handle = 0;
	int more = 1;
	while (more > 0)
		more = read_entries(&sink, &handle);
	gofer_release_handle(handle);
	return more;
}

int gofer_read_link(struct task *task, struct dentry *dentry, struct buffer *target)
{
	struct gofer_node *node = node_of(dentry->inode);
	if (node->target) {
		buffer_add_text(target, node->target);
		return 0;
	}
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_READ_LINK, dentry);
	int error = node_call_result(dentry, gofer_call_run(&call));
	if (error < 0)
		return error;
	const char *text = cursor_string(&call.wire.reply);
	if (!cursor_finished(&call.wire.reply))
		return -EIO;
	if (!node->target)
		node->target = mem_strdup(text);
	buffer_add_text(target, text);
	return 0;
}
