#include "sentry/fs/inotify/inotify.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/watch.h"
#include "sentry/fs/inotify/queue.h"

#define KEPT_MASK_BITS (IN_ALL_EVENTS | IN_ONESHOT | IN_EXCL_UNLINK)

struct instance {
	struct file file;
	struct event_queue queue;
	struct hash_table by_number;
	// An event can end a watch, but freeing one may sleep. So it waits here for the instance's next call.
	struct list ended;
	struct fiber_mutex adding;
	int last_number;
};

struct inotify_watch {
	struct watch local;
	struct gofer_watch host;
	struct instance *instance;
	struct inode *inode;
	int number;
	uint32_t mask;
	struct hash_node by_number; // until it ends
	struct list_node ended;
};

static size_t instance_count, watch_count;

static struct instance *instance_of(struct file *file)
{
	return container_of(file, struct instance, file);
}

static void end_watch(struct inotify_watch *watch)
{
	struct instance *instance = watch->instance;
	hash_remove(&instance->by_number, &watch->by_number);
	list_append(&instance->ended, &watch->ended);
	event_queue_add(&instance->queue, watch->number, &(struct watch_event){.mask = IN_IGNORED});
}

static void free_ended_watches(struct instance *instance)
{
	struct inotify_watch *watch;
	while ((watch = list_first(&instance->ended, struct inotify_watch, ended))) {
		list_remove(&watch->ended);
		watch_remove(&watch->local);
		gofer_watch_stop(&watch->host);
		inode_put(watch->inode);
		mem_free(watch);
		watch_count--;
	}
}

static void hear(struct inotify_watch *watch, struct watch_event event)
{
	if (list_is_linked(&watch->ended))
		return;
	bool hidden = event.unlinked && (watch->mask & IN_EXCL_UNLINK);
	bool wanted = (event.mask & ((watch->mask & IN_ALL_EVENTS) | IN_UNMOUNT)) && !hidden;
	// Linux has never said of these two that they concern a folder.
	if (event.mask & (IN_DELETE_SELF | IN_MOVE_SELF))
		event.mask &= ~(uint32_t)IN_ISDIR;
	if (wanted)
		event_queue_add(&watch->instance->queue, watch->number, &event);
	if ((event.mask & (IN_DELETE_SELF | IN_IGNORED)) || (wanted && (watch->mask & IN_ONESHOT)))
		end_watch(watch);
}

static void hear_sentry(struct watch *local, const struct watch_event *event)
{
	struct inotify_watch *watch = container_of(local, struct inotify_watch, local);
	gofer_watch_collect();
	if (!gofer_watch_hears_workload(&watch->host) || !(event->mask & FS_WATCHED_EVENTS))
		hear(watch, *event);
}

static void hear_host(struct gofer_watch *host, const struct watch_event *event)
{
	struct inotify_watch *watch = container_of(host, struct inotify_watch, host);
	if (event->mask & IN_Q_OVERFLOW)
		event_queue_overflow(&watch->instance->queue);
	else
		hear(watch, *event);
}

static struct inotify_watch *find_by_inode(const struct instance *instance, const struct inode *inode)
{
	list_for_each(local, &inode->watches, struct watch, link) {
		if (local->report != hear_sentry)
			continue;
		struct inotify_watch *watch = container_of(local, struct inotify_watch, local);
		if (watch->instance == instance && !list_is_linked(&watch->ended))
			return watch;
	}
	return NULL;
}

static int add_watch(struct instance *instance, struct dentry *dentry, uint32_t mask)
{
	if (watch_count >= INOTIFY_MAX_WATCHES || instance->last_number == INT_MAX)
		return -ENOSPC;
	SCOPED_MEM struct inotify_watch *watch = mem_alloc(sizeof *watch);
	if (!watch)
		return -ENOMEM;
	watch->local.report = hear_sentry;
	watch->host.report = hear_host;
	watch->instance = instance;
	watch->mask = mask & KEPT_MASK_BITS;
	int error = gofer_watch_start(&watch->host, dentry);
	if (error)
		return error;
	watch->inode = inode_get(dentry->inode);
	watch->number = ++instance->last_number;
	watch_add(watch->inode, &watch->local);
	hash_insert(&instance->by_number, &watch->by_number, hash_u64((uint32_t)watch->number));
	watch_count++;
	return TAKE(watch)->number;
}

static int change_watch(struct inotify_watch *watch, uint32_t mask)
{
	if (mask & IN_MASK_CREATE)
		return -EEXIST;
	watch->mask = (mask & IN_MASK_ADD ? watch->mask : 0) | (mask & KEPT_MASK_BITS);
	return watch->number;
}

int inotify_add(struct file *file, struct dentry *dentry, uint32_t mask)
{
	struct instance *instance = instance_of(file);
	fiber_mutex_lock(&instance->adding);
	gofer_watch_collect();
	free_ended_watches(instance);
	struct inotify_watch *watch = find_by_inode(instance, dentry->inode);
	int number = watch ? change_watch(watch, mask) : add_watch(instance, dentry, mask);
	fiber_mutex_unlock(&instance->adding);
	return number;
}

int inotify_remove(struct file *file, int number)
{
	struct instance *instance = instance_of(file);
	gofer_watch_collect();
	hash_for_each_match(watch, &instance->by_number, hash_u64((uint32_t)number), struct inotify_watch,
			    by_number) {
		if (watch->number == number) {
			end_watch(watch);
			free_ended_watches(instance);
			return 0;
		}
	}
	return -EINVAL;
}

static long read_events(struct file *file, struct io *io, off_t *position)
{
	struct instance *instance = instance_of(file);
	gofer_watch_collect();
	free_ended_watches(instance);
	return event_queue_read(&instance->queue, io);
}

static uint32_t poll_events(struct file *file, struct task *task)
{
	return instance_of(file)->queue.bytes ? POLLIN | POLLRDNORM : 0;
}

static long control(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	if (request != FIONREAD)
		return -ENOTTY;
	gofer_watch_collect();
	int bytes = (int)instance_of(file)->queue.bytes;
	return copy_to_user(task, argument, &bytes, sizeof bytes);
}

static void describe(struct file *file, struct buffer *out)
{
	hash_for_each_safe(watch, &instance_of(file)->by_number, struct inotify_watch, by_number) {
		const struct attributes *watched = &watch->inode->attributes;
		buffer_printf(out, "inotify wd:%x ino:%" PRIx64 " sdev:%jx mask:%x ignored_mask:0\n",
			      (unsigned)watch->number, watched->number, (uintmax_t)watched->device,
			      watch->mask);
	}
}

static void release(struct file *file)
{
	SCOPED_MEM struct instance *instance = instance_of(file);
	hash_for_each_safe(watch, &instance->by_number, struct inotify_watch, by_number)
		end_watch(watch);
	free_ended_watches(instance);
	hash_free(&instance->by_number);
	event_queue_free(&instance->queue);
	instance_count--;
}

static const struct file_ops inotify_ops = {
	.read = read_events,
	.poll = poll_events,
	.ioctl = control,
	.seek = file_seek_nowhere,
	.describe = describe,
	.release = release,
};

bool file_is_inotify(const struct file *file)
{
	return file->ops == &inotify_ops;
}

int inotify_open(int flags, struct file **out)
{
	if (instance_count == INOTIFY_MAX_INSTANCES)
		return -EMFILE;
	struct instance *instance = mem_alloc(sizeof *instance);
	if (!instance)
		return -ENOMEM;
	instance_count++;
	file_init(&instance->file, &inotify_ops, O_RDONLY | (flags & IN_NONBLOCK));
	instance->file.queue = &instance->queue.readers;
	SCOPED_FILE struct file *file = &instance->file;
	int error = file_attach_anonymous(file, "inotify");
	if (!error)
		*out = TAKE(file);
	return error;
}
