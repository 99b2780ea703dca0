#include "sentry/fs/gofer/cache/content.h"

#include <errno.h>

#include "base/alloc.h"

#define MAX_IDLE_COST (512 * MIB)

static struct hash_table contents;
static struct list idle; // the least recently used comes first
static size_t total_cost, idle_cost;
static uint64_t memory = GIB;

void cache_set_memory(uint64_t bytes)
{
	memory = bytes;
}

static struct content *find(uint64_t device, uint64_t inode)
{
	hash_for_each_match(content, &contents, hash_u64(inode), struct content, by_identity) {
		if (content->device == device && content->inode == inode)
			return content;
	}
	return NULL;
}

bool cache_has_start_of(const struct gofer_node *node)
{
	const struct content *content = find(node->host_device, node->inode.attributes.number);
	return content && (content->pages || (content->window.data && !content->window.range.start));
}

static void leave_idle(struct content *content)
{
	if (list_is_linked(&content->idle))
		idle_cost -= content->cost;
	list_remove(&content->idle);
}

static void count(struct content *content)
{
	total_cost -= content->cost;
	content->cost = sizeof *content + range_size(content->window.range) + content->pages_cost;
	total_cost += content->cost;
}

struct content *content_obtain(const struct fs_attributes *host)
{
	struct content *content = find(host->device, host->inode);
	if (!content) {
		content = mem_alloc(sizeof *content);
		if (!content)
			return NULL;
		content->device = host->device;
		content->inode = host->inode;
		hash_insert(&contents, &content->by_identity, hash_u64(host->inode));
	}
	content->file_count++;
	return content;
}

void content_drop_window(struct content *content)
{
	mem_free(content->window.data);
	content->window = (struct window){0};
}

void content_drop_pages(struct content *content)
{
	pages_free(TAKE(content->pages));
	content->pages_cost = 0;
	content->pages_are_stale = content->pages_are_doubtful = content->pages_end_with_use = false;
}

static void evict(struct content *content)
{
	leave_idle(content);
	content_drop_window(content);
	content_drop_pages(content);
	count(content);
	if (content->file_count)
		return;
	total_cost -= content->cost;
	hash_remove(&contents, &content->by_identity);
	mem_free(content);
}

static bool holds_too_much(void)
{
	return total_cost > memory / 4 * 3;
}

static void trim(void)
{
	while (!list_is_empty(&idle) && (holds_too_much() || idle_cost > min_size(memory / 4, MAX_IDLE_COST)))
		evict(list_first(&idle, struct content, idle));
}

int content_count_pages(struct content *content)
{
	content->pages_cost = pages_cost(content->pages);
	count(content);
	trim();
	return holds_too_much() ? -ENOMEM : 0;
}

void cache_drop_if_removed(const struct gofer_node *node)
{
	const struct attributes *known = &node->inode.attributes;
	struct content *content = known->links ? NULL : find(node->host_device, known->number);
	if (content && !content->file_count)
		evict(content);
}

// One that is idle stays, even with nothing in it, for an opening whose reply is overtaken to learn so.
void cache_detach(struct host_file *file)
{
	struct content *content = TAKE(file->content);
	if (content && --content->file_count == 0 && !list_is_linked(&content->idle))
		evict(content);
	else if (content && file->node)
		cache_drop_if_removed(file->node);
}

struct content *content_lock(struct content *content)
{
	fiber_mutex_lock(&content->lock);
	leave_idle(content);
	return content;
}

void content_unlock(struct content **locked)
{
	struct content *content = *locked;
	if (!content_is_mapped(content) && (content->pages_are_stale || content->pages_end_with_use))
		content_drop_pages(content);
	count(content);
	if (!content_is_mapped(content)) {
		list_append(&idle, &content->idle);
		idle_cost += content->cost;
	}
	trim();
	fiber_mutex_unlock(&content->lock);
}

static bool times_are_equal(struct fs_time a, struct fs_time b)
{
	return a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}

static bool is_as_seen(const struct content *content, off_t size, struct fs_time modified,
		       struct fs_time changed)
{
	return content->size == size && times_are_equal(content->modified, modified) &&
	       times_are_equal(content->changed, changed);
}

void content_take_state(struct content *content, const struct fs_state *state, nanos asked_at, bool is_ours)
{
	const struct fs_attributes *found = is_ours ? &state->before : &state->after;
	bool host_changed_it = !is_as_seen(content, (off_t)found->size, found->modified, found->changed);
	content->size = (off_t)state->after.size;
	content->modified = state->after.modified;
	content->changed = state->after.changed;
	content->is_recent = state->is_recent;
	content->was_changed_by_us = is_ours || (content->was_changed_by_us && !host_changed_it);
	content->asked_at = asked_at;
	content->answered_at = clock_now();

	if (host_changed_it || is_ours || content->window.is_doubtful)
		content_drop_window(content);
	if (!content->pages)
		return;
	content->pages_end_with_use |= is_ours;
	content->pages_are_stale |= host_changed_it || (content->pages_are_doubtful && !state->is_recent);
	if (!content_is_mapped(content) && (content->pages_are_stale || is_ours))
		content_drop_pages(content);
	else if (pages_resize(content->pages, content->size) < 0)
		content->pages_are_stale = true;
}

bool content_is_believed(const struct host_file *file)
{
	const struct content *content = file->content;
	const struct gofer_node *node = file->node;
	const struct attributes *known = &node->inode.attributes;
	if (node->known_at > content->asked_at && host_file_is_current(file) && !node->changed_alone) {
		if (!is_as_seen(content, known->size, fs_time_from_timespec(known->modified),
				fs_time_from_timespec(known->changed)))
			return false;
		if (!content->is_recent && node_is_fresh(node))
			return true;
	}
	return content->asked_at > node->outdated_at && clock_now() - content->asked_at < node_lifetime(node);
}

static long call(struct host_file *file, struct fs_io *io, const void *data, struct wire_meanwhile *meanwhile,
		 struct buffer *reply)
{
	struct host_answer answer;
	long result = host_file_request(file, io, data, meanwhile, &answer);
	if (result < 0)
		return result;
	if (reply)
		*reply = answer.bytes;
	else
		buffer_free(&answer.bytes);
	bool is_ours = fs_io_is_change(io);
	content_take_state(file->content, &answer.state, answer.asked_at, is_ours);
	// Whatever was asked for while our change was under way may be older.
	if (file->node)
		host_file_learn(file, &answer.state.after, is_ours ? clock_now() : answer.asked_at);
	return result;
}

long content_call(struct host_file *file, struct fs_io *io, const void *data)
{
	return call(file, io, data, NULL, NULL);
}

long content_fetch(struct host_file *file, struct range range, struct wire_meanwhile *meanwhile,
		   struct buffer *out)
{
	struct fs_io io = {FS_IO_READ, 0, range.start, range.end - range.start};
	return call(file, &io, NULL, meanwhile, out);
}

int content_look(struct host_file *file)
{
	return (int)content_call(file, &(struct fs_io){.kind = FS_IO_LOOK}, NULL);
}
