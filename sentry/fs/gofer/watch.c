#include "sentry/fs/gofer/watch.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/gofer/host_file.h"

// Over a plain byte stream the gofer cannot speak first, so it is asked this often while anything is watched.
#define ASKING_INTERVAL (50 * MILLISECOND)
#define MAX_EVENT_SIZE (sizeof(struct inotify_event) + NAME_MAX + 1)
// The host's queue holds fewer events than these reads take, so only a writer that never rests gets this far.
#define MAX_READS_AT_ONCE 1024
#define MAX_FETCHES_AT_ONCE 64
// Keeps the host's cookies apart from the Sentry's.
#define HOST_COOKIE_BIT 0x80000000U

static struct hash_table watches;
// The host gives one file one number, so stopping one watch must not overlap with starting another.
static struct fiber_mutex changing;
static int events_fd = -1;
static bool asking;
// Over a byte stream: events that have come and are not yet delivered. One is asked for at a time, for their
// order.
static struct buffer fetched;
static struct fiber_mutex fetching;

static void expire(struct dentry *dentry, const struct watch_event *event)
{
	node_outdate(node_of(dentry->inode));
	if (event->name.length)
		dentry = dentry_peek(dentry, event->name);
	if (!dentry)
		return;
	dentry_expire(dentry);
	if (dentry->inode && dentry->inode->ops == &gofer_inode_ops)
		node_outdate(node_of(dentry->inode));
}

static void deliver(int number, const struct watch_event *event)
{
	if (event->mask & IN_Q_OVERFLOW) {
		hash_for_each_safe(watch, &watches, struct gofer_watch, by_number)
			watch->report(watch, event);
		return;
	}
	hash_for_each_match(watch, &watches, hash_u64((uint32_t)number), struct gofer_watch, by_number) {
		if (watch->number != number)
			continue;
		expire(watch->dentry, event);
		watch->report(watch, event);
	}
}

static void deliver_all(struct cursor events)
{
	while (events.left) {
		struct inotify_event header;
		cursor_copy(&events, &header, sizeof header);
		const char *name = cursor_take(&events, header.len);
		if (events.failed)
			return;
		struct watch_event event = {.mask = header.mask};
		event.cookie = header.cookie ? header.cookie | HOST_COOKIE_BIT : 0;
		event.name = (struct name){name, strnlen(name, min_size(header.len, NAME_MAX))};
		deliver(header.wd, &event);
	}
}

static void read_events(void)
{
	char events[32 * MAX_EVENT_SIZE];
	for (int i = 0; i < MAX_READS_AT_ONCE; i++) {
		long size = host_result(read(events_fd, events, sizeof events));
		if (size <= 0)
			return;
		deliver_all(cursor_over(events, (size_t)size));
		if ((size_t)size + MAX_EVENT_SIZE <= sizeof events)
			return;
	}
}

void gofer_watch_collect(void)
{
	if (events_fd >= 0 && watches.count)
		read_events();
	if (!fetched.length && !fetched.failed)
		return;
	SCOPED_BUFFER struct buffer events = fetched;
	fetched = (struct buffer){0};
	deliver_all(cursor_over(buffer_text(&events), events.length));
	if (events.failed)
		deliver(-1, &(struct watch_event){.mask = IN_Q_OVERFLOW});
}

static void collect_fetched(struct alarm *alarm)
{
	gofer_watch_collect();
}

// Gives whether more may be waiting.
static bool fetch_some(void)
{
	static struct alarm delivery = {.ring = collect_fetched};
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_READ_EVENTS, NULL);
	if (gofer_call_run(&call) < 0)
		return false;
	buffer_add(&fetched, call.wire.reply.at, call.wire.reply.left);
	alarm_set(&delivery, clock_now());
	return call.wire.reply.left + MAX_EVENT_SIZE > FS_MAX_TRANSFER;
}

void gofer_watch_fetch(void)
{
	if (!gofer_is_on_stream() || !watches.count)
		return;
	fiber_mutex_lock(&fetching);
	for (int i = 0; i < MAX_FETCHES_AT_ONCE && fetch_some();)
		i++;
	fiber_mutex_unlock(&fetching);
}

void gofer_watch_collect_close(void)
{
	if (watches.count && !gofer_is_on_stream()) {
		SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_CLOSE, NULL);
		if (gofer_call_run(&call) < 0)
			return;
	}
	gofer_watch_fetch();
	gofer_watch_collect();
}

static void events_ready(struct host_watch *readiness, uint32_t events)
{
	read_events();
}

static void keep_asking(void *unused)
{
	while (watches.count) {
		gofer_watch_fetch();
		fiber_sleep(deadline_after(ASKING_INTERVAL));
	}
	asking = false;
}

// `descriptor` is what came with a new watch.
static int start_listening(int *descriptor)
{
	static struct host_watch readiness = {.ready = events_ready};
	if (events_fd >= 0 || asking)
		return 0;
	if (*descriptor < 0) {
		asking = fiber_start(keep_asking, NULL);
		return asking ? 0 : -ENOMEM;
	}
	int error = host_watch_start(&readiness, *descriptor, EPOLLIN);
	if (!error)
		events_fd = take_fd(descriptor);
	return error;
}

static int start(struct gofer_watch *watch, struct dentry *dentry)
{
	// What is queued happened before this watch began.
	gofer_watch_fetch();
	gofer_watch_collect();
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_WATCH, dentry);
	int number = node_call_result(dentry, gofer_call_run(&call));
	int error = number < 0 ? number : start_listening(&call.wire.descriptor);
	if (error)
		return error;
	watch->dentry = dentry_get(dentry);
	watch->number = number;
	hash_insert(&watches, &watch->by_number, hash_u64((uint32_t)number));
	node_of(dentry->inode)->watch_count++;
	host_files_uncache(node_of(dentry->inode));
	return 0;
}

bool gofer_watch_hears_workload(const struct gofer_watch *watch)
{
	return watch->dentry && !node_is_layered(node_of(watch->dentry->inode));
}

int gofer_watch_start(struct gofer_watch *watch, struct dentry *dentry)
{
	if (dentry->inode->ops != &gofer_inode_ops || !node_has_name(dentry) ||
	    node_of(dentry->inode)->object)
		return 0;
	fiber_mutex_lock(&changing);
	int error = start(watch, dentry);
	fiber_mutex_unlock(&changing);
	return error;
}

static bool is_watched(int number)
{
	hash_for_each_match(watch, &watches, hash_u64((uint32_t)number), struct gofer_watch, by_number) {
		if (watch->number == number)
			return true;
	}
	return false;
}

// Fails if the host has ended the watch by itself.
static int end_on_host(int number)
{
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_UNWATCH, NULL);
	buffer_add_u32(&call.wire.request, (uint32_t)number);
	return gofer_call_run(&call);
}

void gofer_watch_stop(struct gofer_watch *watch)
{
	if (!watch->dentry)
		return;
	hash_remove(&watches, &watch->by_number);
	SCOPED_DENTRY struct dentry *dentry = TAKE(watch->dentry);
	node_of(dentry->inode)->watch_count--;
	fiber_mutex_lock(&changing);
	if (!is_watched(watch->number))
		end_on_host(watch->number);
	fiber_mutex_unlock(&changing);
}
