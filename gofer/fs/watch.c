// Host changes under a grant, for inotify. A user has few inotify instances, so the gofer takes its one only
// when the workload first watches something.
#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

static int get_inotify(struct fs_gofer *gofer, bool create)
{
	pthread_mutex_lock(&gofer->inotify_lock);
	if (gofer->inotify < 0 && create)
		gofer->inotify = (int)host_result(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	int fd = gofer->inotify < 0 && !create ? -EINVAL : gofer->inotify;
	pthread_mutex_unlock(&gofer->inotify_lock);
	return fd;
}

int serve_watch(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = rules_find(gofer, &object, TO_READ, &found);
	if (error)
		return error;
	int inotify = get_inotify(gofer, true);
	if (inotify < 0)
		return inotify;
	gofer->is_watching = true;
	int watch =
		(int)host_result(inotify_add_watch(inotify, tree_path_of(found.fd).text, FS_WATCHED_EVENTS));
	if (watch < 0 || gofer->transport != WIRE_SOCKET)
		return watch;
	request->descriptor = (int)host_result(fcntl(inotify, F_DUPFD_CLOEXEC, 0));
	return request->descriptor < 0 ? request->descriptor : watch;
}

int serve_unwatch(struct fs_gofer *gofer, struct wire_request *request)
{
	int watch = (int32_t)cursor_u32(&request->body);
	int inotify = cursor_finished(&request->body) ? get_inotify(gofer, false) : -EPROTO;
	return inotify < 0 ? inotify : (int)host_result(inotify_rm_watch(inotify, watch));
}

int serve_read_events(struct fs_gofer *gofer, struct wire_request *request)
{
	int inotify = cursor_finished(&request->body) ? get_inotify(gofer, false) : -EPROTO;
	if (inotify < 0)
		return inotify;
	void *events = buffer_extend(&request->reply, FS_MAX_TRANSFER);
	if (!events)
		return -ENOMEM;
	long size = host_result(read(inotify, events, FS_MAX_TRANSFER));
	if (size < 0)
		return (int)size;
	buffer_truncate(&request->reply, (size_t)size);
	return 0;
}
