#include "sentry/vfs/dnotify.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/vfs/owner.h"
#include "sentry/vfs/watch.h"

struct request {
	struct watch watch;
	struct file *file; // closing its descriptor cancels the request
	const struct fd_table *table;
	unsigned events;
	uint32_t last_departure; // the cookie of the last name that was moved away
};

static unsigned events_in(const struct request *request, const struct watch_event *event)
{
	uint32_t mask = event->mask;
	bool renamed_in_place = (mask & IN_MOVED_TO) && event->cookie == request->last_departure;
	return (mask & IN_ACCESS ? DN_ACCESS : 0) | (mask & IN_MODIFY ? DN_MODIFY : 0) |
	       (mask & (IN_CREATE | IN_MOVED_TO) ? DN_CREATE : 0) |
	       (mask & (IN_DELETE | IN_MOVED_FROM) ? DN_DELETE : 0) | (mask & IN_ATTRIB ? DN_ATTRIB : 0) |
	       (renamed_in_place ? DN_RENAME : 0);
}

static void drop(struct request *request)
{
	watch_remove(&request->watch);
	mem_free(request);
}

static void report(struct watch *watch, const struct watch_event *event)
{
	struct request *request = container_of(watch, struct request, watch);
	if (event->mask & IN_MOVED_FROM)
		request->last_departure = event->cookie;
	if (!(events_in(request, event) & request->events))
		return;
	file_signal(request->file, POLL_MSG);
	if (!(request->events & DN_MULTISHOT))
		drop(request);
}

static struct request *find(const struct file *file, const struct fd_table *table)
{
	list_for_each(watch, &file_inode(file)->watches, struct watch, link) {
		struct request *request =
			watch->report == report ? container_of(watch, struct request, watch) : NULL;
		if (request && request->file == file && request->table == table)
			return request;
	}
	return NULL;
}

void dnotify_cancel(struct file *file, const struct fd_table *table)
{
	struct request *request = file->owner ? find(file, table) : NULL;
	if (request)
		drop(request);
}

int dnotify_request(struct file *file, struct task *task, int fd, unsigned events)
{
	if (!(events & ~DN_MULTISHOT)) {
		dnotify_cancel(file, task->files);
		return 0;
	}
	if (!inode_is_folder(file_inode(file)))
		return -ENOTDIR;
	int error = file_claim(file, task, fd);
	if (error)
		return error;
	struct request *request = find(file, task->files);
	if (!request) {
		request = mem_alloc(sizeof *request);
		if (!request)
			return -ENOMEM;
		*request = (struct request){.watch.report = report, .file = file, .table = task->files};
		watch_add(file_inode(file), &request->watch);
	}
	request->events |= events;
	return 0;
}
