// The pagers of cached files, and the fiber that tends shared mappings between the workload's calls.
#include "sentry/fs/gofer/cache/mapping.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "sentry/fs/gofer/cache/paging.h"
#include "sentry/mm/pager.h"
#include "sentry/vfs/file.h"

// Nearly every program has a shared mapping of some locale file, which lies in a read grant.
#define TENDING_INTERVAL (100 * MILLISECOND)
#define READ_GRANT_TENDING_INTERVAL SECOND
// Looking for stores reads the whole mapping, so it rests this many times as long as it took.
#define REST_FACTOR 20

struct cache_pager {
	struct pager pager;
	struct list_node of_content;
	struct host_file *file; // a reference
	bool is_shared, can_store;
};

static struct list tended;
static struct fiber *tender;

static struct cache_pager *pager_of(struct pager *pager)
{
	return container_of(pager, struct cache_pager, pager);
}

// The pager may move to another content while this waits.
static struct content *lock_content_of(const struct cache_pager *pager)
{
	struct content *content = content_lock(pager->file->content);
	while (content != pager->file->content) {
		content_unlock(&content);
		content = content_lock(pager->file->content);
	}
	return content;
}

static struct cache_pager *find_pager(const struct content *content, bool is_shared, bool can_store)
{
	list_for_each(pager, &content->pagers, struct cache_pager, of_content) {
		if ((pager->is_shared || !is_shared) && (pager->can_store || !can_store))
			return pager;
	}
	return NULL;
}

int mappings_catch_up(struct content *content)
{
	return content_is_mapped(content) ? paging_catch_up(find_pager(content, false, false)->file) : 0;
}

int mappings_write_back(struct content *content, struct range range)
{
	bool has_stores = content->pages && content->pages->storable.count;
	return has_stores ? paging_write_back(find_pager(content, true, true)->file, range) : 0;
}

// Where nobody is there to be told of a failure, the next sync is.
static void write_back_unasked(struct content *content)
{
	int error = mappings_write_back(content, WHOLE_FILE);
	if (error)
		content->write_back_error = error;
}

static nanos tending_interval(const struct host_file *file)
{
	return grant_of(&file->node->inode)->writable ? TENDING_INTERVAL : READ_GRANT_TENDING_INTERVAL;
}

static void tend(struct content *due)
{
	struct host_file *file = find_pager(due, true, false)->file;
	SCOPED_INODE struct inode *inode = inode_get(&file->node->inode);
	SCOPED_HOST_FILE struct host_file *held = host_file_get(file);
	SCOPED_CONTENT_LOCK struct content *content = content_lock(due);
	nanos began = clock_now();
	write_back_unasked(content);
	// After a failure the pages stay stale, and the next turn tries again.
	bool is_current =
		(content_is_believed(held) || content_look(held) == 0) && mappings_catch_up(content) == 0;
	nanos rest = is_current ? (clock_now() - began) * REST_FACTOR : SECOND;
	content->tended_at = deadline_after(max_i64(tending_interval(held), rest));
}

static struct content *first_due(void)
{
	struct content *first = NULL;
	list_for_each(content, &tended, struct content, tended) {
		if (!first || content->tended_at < first->tended_at)
			first = content;
	}
	return first;
}

static void keep_tending(void *unused)
{
	for (struct content *content; (content = first_due());) {
		if (content->tended_at <= clock_now())
			tend(content);
		else
			fiber_sleep(content->tended_at);
	}
	tender = NULL;
}

static int start_tending(struct host_file *file)
{
	struct content *content = file->content;
	if (list_is_linked(&content->tended))
		return 0;
	if (!tender)
		tender = fiber_start(keep_tending, NULL);
	else if (tending_interval(file) == TENDING_INTERVAL)
		fiber_wake(tender);
	if (!tender)
		return -ENOMEM;
	content->tended_at = deadline_after(tending_interval(file));
	list_append(&tended, &content->tended);
	return 0;
}

void cache_write_all_back(void)
{
	// The list changes while we sleep, so those that are still to be done are marked.
	list_for_each(content, &tended, struct content, tended) {
		if (content->pages->storable.count)
			content->tended_at = 0;
	}
	for (struct content *content; (content = first_due()) && !content->tended_at;)
		tend(content);
}

static struct range range_of(uint64_t offset, uint64_t length)
{
	offset = min_size(offset, INT64_MAX);
	return (struct range){(off_t)offset, (off_t)min_size(offset + length, INT64_MAX)};
}

static int prepare(struct pager *pager, uint64_t offset, uint64_t length, bool for_stores)
{
	struct cache_pager *self = pager_of(pager);
	SCOPED_CONTENT_LOCK struct content *content = lock_content_of(self);
	if (for_stores && !self->can_store)
		return -EACCES;
	int error = paging_fill(self->file, range_of(offset, length), for_stores);
	return error ? error : mappings_catch_up(content);
}

static int sync_range(struct pager *pager, uint64_t offset, uint64_t length)
{
	struct cache_pager *self = pager_of(pager);
	return self->can_store ? mappings_sync(self->file, range_of(offset, length), true) : 0;
}

static int write_back_to_sync(struct content *unlocked, struct range range)
{
	SCOPED_CONTENT_LOCK struct content *content = content_lock(unlocked);
	int error = mappings_write_back(content, range);
	if (!error)
		error = content->write_back_error;
	content->write_back_error = 0;
	return error;
}

int mappings_sync(struct host_file *file, struct range range, bool data_only)
{
	int error = write_back_to_sync(file->content, range);
	if (error)
		return error;
	// This can take long, so the content is not locked, and learns nothing from it.
	struct host_answer answer = {0};
	error = (int)host_file_request(file, &(struct fs_io){FS_IO_SYNC, data_only, 0, 0}, NULL, NULL,
				       &answer);
	buffer_free(&answer.bytes);
	return error;
}

static void release(struct pager *pager)
{
	SCOPED_MEM struct cache_pager *self = pager_of(pager);
	SCOPED_HOST_FILE struct host_file *file = NULL; // outlasts the lock
	SCOPED_CONTENT_LOCK struct content *content = lock_content_of(self);
	file = self->file;
	int error = self->can_store ? mappings_write_back(content, WHOLE_FILE) : 0;
	list_remove(&self->of_content);
	if (!find_pager(content, true, false))
		list_remove(&content->tended);
	if (error)
		content->write_back_error = error;
	if (!content->pages->storable.count || find_pager(content, true, true))
		return;
	pages_end_stores(content->pages);
	content->pages_cost = pages_cost(content->pages);
	if (error) {
		content->pages_are_stale = true;
		log_notice("what was stored in a mapped file could not be written to it: %s",
			   strerror(-error));
	}
}

static bool can_move(const struct content *from, const struct content *to)
{
	list_for_each(pager, &from->pagers, struct cache_pager, of_content) {
		if (pager->can_store || host_file_latest(pager->file)->content != to)
			return false;
	}
	return from != to && content_is_mapped(from) && !content_is_mapped(to);
}

static void move_mappings(struct host_file *earlier)
{
	SCOPED_HOST_FILE struct host_file *held = host_file_get(earlier);
	SCOPED_CONTENT_LOCK struct content *from = content_lock(held->content);
	struct content *latest = host_file_latest(held)->content;
	if (!can_move(from, latest))
		return;
	SCOPED_CONTENT_LOCK struct content *to = content_lock(latest);
	if (!can_move(from, to))
		return;
	content_drop_pages(to);
	to->pages = TAKE(from->pages);
	to->pages_cost = from->pages_cost;
	content_drop_pages(from);
	list_for_each_safe(pager, &from->pagers, struct cache_pager, of_content) {
		SCOPED_HOST_FILE struct host_file *left = pager->file;
		pager->file = host_file_get(host_file_latest(left));
		list_remove(&pager->of_content);
		list_append(&to->pagers, &pager->of_content);
	}
	if (list_is_linked(&from->tended)) {
		list_remove(&from->tended);
		list_append(&tended, &to->tended);
	}
	to->pages_are_stale = true;
	if (mappings_catch_up(to) < 0)
		node_outdate(held->node);
}

static struct host_file *find_left_behind(const struct gofer_node *node)
{
	list_for_each(file, &node->host_files, struct host_file, of_node) {
		if (file->content && can_move(file->content, host_file_latest(file)->content))
			return file;
	}
	return NULL;
}

void cache_follow(struct gofer_node *node)
{
	// Nobody else locks two contents.
	static struct fiber_mutex following;
	if (!find_left_behind(node))
		return;
	fiber_mutex_lock(&following);
	for (struct host_file *file; (file = find_left_behind(node));)
		move_mappings(file);
	fiber_mutex_unlock(&following);
}

static int provide_pages(struct host_file *file)
{
	struct content *content = file->content;
	int error = content_is_believed(file) ? 0 : content_look(file);
	if (error || content->pages)
		return error;
	content->pages = pages_create();
	if (content->pages && pages_resize(content->pages, content->size) == 0)
		return 0;
	content_drop_pages(content);
	return -ENOMEM;
}

int cache_map(struct host_file *file, bool shared, struct mapping_source *out)
{
	SCOPED_MEM struct cache_pager *self = mem_alloc(sizeof *self);
	if (!self)
		return -ENOMEM;
	SCOPED_CONTENT_LOCK struct content *content = content_lock(file->content);
	int error = provide_pages(file);
	if (!error && shared)
		error = start_tending(file);
	if (error)
		return error;
	*self = (struct cache_pager){.pager = {prepare, sync_range, release},
				     .file = host_file_get(file),
				     .is_shared = shared,
				     .can_store = shared && (file->access & FS_OPEN_WRITE)};
	list_append(&content->pagers, &self->of_content);
	out->host_fd = content->pages->view;
	out->pager = &TAKE(self)->pager;
	return 0;
}
