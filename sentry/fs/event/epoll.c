#include "sentry/fs/event/epoll.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "sentry/vfs/hooks.h"

// The longest chain of sets that watch one another. It bounds every recursion here.
#define LONGEST_CHAIN 5
#define MODE_BITS (EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP)
#define EXCLUSIVE_BITS (EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET | EPOLLEXCLUSIVE)
// How many events go out in one copy.
#define BATCH 64

struct epoll {
	struct file file;
	struct wait_queue queue; // for those that poll the set itself
	struct hash_table items;
	struct list candidates; // the items that may be ready
	struct list sleepers;
	uint64_t search; // the last search that measured `chain`
	int chain;
	uint64_t wave; // the last one that has woken `queue`
};

struct item {
	struct epoll *epoll;
	struct file *target; // no reference: epoll_forget_file comes first
	int fd;
	uint32_t events;
	uint64_t data;
	bool wake_taken; // the latest wake-up has found a sleeper, here or at an earlier exclusive item
	struct waiter waiter;
	struct hash_node by_key;
	struct list_node target_link, candidate_link;
};

struct sleeper {
	struct list_node link;
	struct task *task;
};

static const struct file_ops epoll_ops;
static size_t item_count;

static struct epoll *as_epoll(struct file *file)
{
	return file->ops == &epoll_ops ? container_of(file, struct epoll, file) : NULL;
}

// ---- Becoming ready

// Wakes one task only. It wakes the next if it leaves events behind.
static void wake_sleeper(struct epoll *epoll)
{
	struct sleeper *sleeper = list_last(&epoll->sleepers, struct sleeper, link);
	if (!sleeper)
		return;
	list_remove(&sleeper->link);
	task_wake(sleeper->task);
}

// A set may watch another under many descriptors, so a wake-up that took every path would take a power of
// their number. Within one wave it passes each set once.
static void pass_wake_on(struct epoll *epoll)
{
	static uint64_t wave;
	static unsigned depth;
	wave += depth == 0;
	if (epoll->wave == wave)
		return;
	epoll->wave = wave;
	depth++;
	wait_queue_wake(&epoll->queue, EPOLLIN);
	depth--;
}

static void nominate(struct item *item)
{
	struct epoll *epoll = item->epoll;
	if (!list_is_linked(&item->candidate_link))
		list_append(&epoll->candidates, &item->candidate_link);
	wake_sleeper(epoll);
	pass_wake_on(epoll);
}

static void target_woken(struct waiter *waiter, uint32_t events);

// A queue calls its waiters in order, so the nearest exclusive item that heard these events knows.
static bool wake_was_taken(const struct item *item, uint32_t events)
{
	for (const struct list_node *node = item->waiter.link.previous; node; node = node->previous) {
		const struct waiter *waiter = container_of(node, struct waiter, link);
		if (waiter->callback != target_woken)
			continue;
		const struct item *earlier = container_of(waiter, struct item, waiter);
		if (earlier->events & EPOLLEXCLUSIVE && earlier->events & events)
			return earlier->wake_taken;
	}
	return false;
}

static void target_woken(struct waiter *waiter, uint32_t events)
{
	struct item *item = container_of(waiter, struct item, waiter);
	if (!(item->events & ~MODE_BITS))
		return;
	if (item->events & EPOLLEXCLUSIVE && !(events & (EPOLLERR | EPOLLHUP))) {
		bool taken = wake_was_taken(item, events);
		item->wake_taken = taken || !list_is_empty(&item->epoll->sleepers);
		if (taken)
			return;
	}
	nominate(item);
}

static uint32_t item_readiness(struct item *item, struct task *task)
{
	return file_poll(item->target, task) & item->events & ~MODE_BITS;
}

// ---- Changing the set

static uint64_t key_hash(const struct file *target, int fd)
{
	return hash_u64((uintptr_t)target ^ (uint64_t)fd << 44);
}

static struct item *find_item(struct epoll *epoll, const struct file *target, int fd)
{
	hash_for_each_match(item, &epoll->items, key_hash(target, fd), struct item, by_key)
		if (item->target == target && item->fd == fd)
			return item;
	return NULL;
}

static void set_interest(struct item *item, struct task *task, const struct epoll_event *event)
{
	item->events = event->events | EPOLLERR | EPOLLHUP;
	item->data = event->data.u64;
	item->waiter.events = item->events & ~MODE_BITS;
	if (item_readiness(item, task))
		nominate(item);
}

// The longest chain that starts at `epoll` and goes to the sets that it watches, or to those that watch it.
// A chain that meets `forbidden` counts as too long.
// NOLINTNEXTLINE(misc-no-recursion)
static int measure_chain(struct epoll *epoll, bool inward, const struct epoll *forbidden, uint64_t search)
{
	if (epoll == forbidden)
		return LONGEST_CHAIN;
	if (epoll->search == search)
		return epoll->chain;
	int longest = 0;
	if (inward) {
		hash_for_each_safe(item, &epoll->items, struct item, by_key) {
			struct epoll *inner = as_epoll(item->target);
			if (inner)
				longest =
					(int)max_i64(longest, measure_chain(inner, true, forbidden, search));
		}
	} else {
		list_for_each(item, &epoll->file.epoll_items, struct item, target_link)
			longest = (int)max_i64(longest, measure_chain(item->epoll, false, forbidden, search));
	}
	epoll->search = search;
	epoll->chain = longest + 1;
	return epoll->chain;
}

static bool may_nest(struct epoll *outer, struct epoll *inner)
{
	static uint64_t searches;
	int below = measure_chain(inner, true, outer, ++searches);
	int above = measure_chain(outer, false, inner, ++searches);
	return below + above <= LONGEST_CHAIN;
}

static int add_item(struct epoll *epoll, struct task *task, int fd, struct file *target,
		    const struct epoll_event *event)
{
	if (as_epoll(target) && !may_nest(epoll, as_epoll(target)))
		return -ELOOP;
	if (item_count >= EPOLL_MAX_WATCHES)
		return -ENOSPC;
	struct item *item = mem_alloc(sizeof(*item));
	if (!item)
		return -ENOMEM;
	*item = (struct item){.epoll = epoll, .target = target, .fd = fd, .waiter.callback = target_woken};
	item_count++;
	hash_insert(&epoll->items, &item->by_key, key_hash(target, fd));
	list_append(&target->epoll_items, &item->target_link);
	if (target->queue)
		wait_queue_add(target->queue, &item->waiter);
	set_interest(item, task, event);
	return 0;
}

static void remove_item(struct item *item)
{
	wait_queue_remove(&item->waiter);
	list_remove(&item->candidate_link);
	list_remove(&item->target_link);
	hash_remove(&item->epoll->items, &item->by_key);
	item_count--;
	mem_free(item);
}

int epoll_control(struct file *file, struct task *task, int operation, int fd, struct file *target,
		  const struct epoll_event *event)
{
	if (!target->ops->poll)
		return -EPERM;
	struct epoll *epoll = as_epoll(file);
	if (!epoll || file == target)
		return -EINVAL;
	if (event->events & EPOLLEXCLUSIVE &&
	    (operation != EPOLL_CTL_ADD || as_epoll(target) || event->events & ~EXCLUSIVE_BITS))
		return -EINVAL;

	struct item *item = find_item(epoll, target, fd);
	switch (operation) {
	case EPOLL_CTL_ADD:
		return item ? -EEXIST : add_item(epoll, task, fd, target, event);
	case EPOLL_CTL_DEL:
		if (!item)
			return -ENOENT;
		remove_item(item);
		return 0;
	case EPOLL_CTL_MOD:
		if (!item)
			return -ENOENT;
		if (item->events & EPOLLEXCLUSIVE)
			return -EINVAL;
		set_interest(item, task, event);
		return 0;
	default:
		return -EINVAL;
	}
}

void epoll_forget_file(struct file *file)
{
	list_for_each_safe(item, &file->epoll_items, struct item, target_link)
		remove_item(item);
}

// ---- Reporting

struct batch {
	size_t count;
	struct item *items[BATCH];
	struct epoll_event events[BATCH];
};

// Finds the first candidates that are ready, and drops those before them that are not.
static void gather(struct epoll *epoll, struct task *task, struct batch *batch, size_t limit)
{
	batch->count = 0;
	list_for_each_safe(item, &epoll->candidates, struct item, candidate_link) {
		uint32_t ready = item_readiness(item, task);
		if (!ready) {
			list_remove(&item->candidate_link);
			continue;
		}
		batch->items[batch->count] = item;
		batch->events[batch->count] = (struct epoll_event){ready, {.u64 = item->data}};
		if (++batch->count == limit)
			break;
	}
}

// A level-triggered item goes on `again`.
static void retire(struct item *item, struct list *again)
{
	list_remove(&item->candidate_link);
	if (item->events & EPOLLONESHOT)
		item->events &= MODE_BITS;
	else if (!(item->events & EPOLLET))
		list_append(again, &item->candidate_link);
}

static long report(struct epoll *epoll, struct task *task, struct uaddr to, size_t capacity)
{
	struct list again = {0};
	struct batch batch;
	size_t reported = 0;
	int error = 0;
	while (!error && reported < capacity) {
		gather(epoll, task, &batch, min_size(BATCH, capacity - reported));
		if (!batch.count)
			break;
		error = copy_to_user(task, uaddr_add(to, reported * sizeof(*batch.events)), batch.events,
				     batch.count * sizeof(*batch.events));
		for (size_t i = 0; i < batch.count && !error; i++, reported++)
			retire(batch.items[i], &again);
	}
	// They go last, so that every ready item gets its turn.
	list_for_each_safe(item, &again, struct item, candidate_link) {
		list_remove(&item->candidate_link);
		list_append(&epoll->candidates, &item->candidate_link);
	}
	return reported ? (long)reported : error;
}

long epoll_collect(struct file *file, struct task *task, struct uaddr events, int capacity, nanos deadline)
{
	struct epoll *epoll = as_epoll(file);
	if (!epoll)
		return -EINVAL;
	long reported = report(epoll, task, events, capacity);
	int error = 0;
	while (!reported && !error && (deadline == NEVER || deadline > clock_now())) {
		struct sleeper sleeper = {.task = task};
		list_append(&epoll->sleepers, &sleeper.link);
		error = task_block(task, deadline);
		list_remove(&sleeper.link);
		reported = report(epoll, task, events, capacity);
	}
	if (!list_is_empty(&epoll->candidates))
		wake_sleeper(epoll);
	return !reported && error == -ERESTARTSYS ? -EINTR : reported;
}

// ---- The set as a file

static uint32_t epoll_poll(struct file *file, struct task *task)
{
	list_for_each_safe(item, &container_of(file, struct epoll, file)->candidates, struct item,
			   candidate_link) {
		if (item_readiness(item, task))
			return EPOLLIN | EPOLLRDNORM;
		list_remove(&item->candidate_link);
	}
	return 0;
}

static void epoll_describe(struct file *file, struct buffer *out)
{
	hash_for_each_safe(item, &container_of(file, struct epoll, file)->items, struct item, by_key) {
		const struct attributes *target = &file_inode(item->target)->attributes;
		buffer_printf(out,
			      "tfd: %8d events: %8x data: %16" PRIx64 "  pos:%jd ino:%" PRIx64 " sdev:%jx\n",
			      item->fd, item->events, item->data, (intmax_t)item->target->position,
			      target->number, (uintmax_t)target->device);
	}
}

static void epoll_release(struct file *file)
{
	struct epoll *epoll = container_of(file, struct epoll, file);
	hash_for_each_safe(item, &epoll->items, struct item, by_key)
		remove_item(item);
	hash_free(&epoll->items);
	mem_free(epoll);
}

static const struct file_ops epoll_ops = {
	.poll = epoll_poll,
	.seek = file_seek_nowhere,
	.describe = epoll_describe,
	.release = epoll_release,
};

int epoll_open(struct file **out)
{
	struct epoll *epoll = mem_alloc(sizeof(*epoll));
	if (!epoll)
		return -ENOMEM;
	file_init(&epoll->file, &epoll_ops, O_RDWR);
	epoll->file.queue = &epoll->queue;
	SCOPED_FILE struct file *file = &epoll->file;
	int error = file_attach_anonymous(file, "[eventpoll]");
	if (!error)
		*out = TAKE(file);
	return error;
}
