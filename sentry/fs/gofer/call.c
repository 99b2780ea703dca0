#include "sentry/fs/gofer/call.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "sentry/fs/gofer/watch.h"

// Until a file is closed there, the host cannot run it, nor free its space.
#define CLOSING_DELAY (50 * MILLISECOND)

static struct wire_client *client;
static bool is_on_stream, is_closing;
static struct buffer released_handles;

int gofer_calls_start(int fd, enum wire_transport transport)
{
	client = wire_client_create(fd, transport);
	is_on_stream = transport == WIRE_STREAM;
	if (!client)
		return -ENOMEM;
	wire_client_ask_for_slates(client);
	return 0;
}

bool gofer_is_on_stream(void)
{
	return is_on_stream;
}

static void close_released(void *unused)
{
	for (int error = 0; released_handles.length && !error;) {
		SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_CLOSE, NULL);
		error = gofer_call_run(&call);
	}
	is_closing = false;
}

static void start_closing(struct alarm *alarm)
{
	if (released_handles.length && !is_closing)
		is_closing = fiber_start(close_released, NULL);
}

void gofer_release_handle(uint64_t handle)
{
	static struct alarm closing = {.ring = start_closing};
	if (handle && is_on_stream && !closing.armed && fiber_self())
		alarm_set(&closing, deadline_after(CLOSING_DELAY));
	if (handle)
		buffer_add_u64(&released_handles, handle);
	// Without memory one handle is lost, which the gofer's cap bounds, but not all later ones.
	released_handles.failed = false;
}

static void enter_grant(struct gofer_grant *grant, bool to_rename)
{
	if (to_rename) {
		fiber_mutex_lock(&grant->renaming);
		grant->renamer = fiber_self();
		while (grant->calls_under_way)
			fiber_sleep(NEVER);
	} else if (grant->renamer) {
		fiber_mutex_lock(&grant->renaming);
		fiber_mutex_unlock(&grant->renaming);
	}
	grant->calls_under_way++;
}

static void leave_grant(struct gofer_grant *grant)
{
	grant->calls_under_way--;
	if (grant->renamer == fiber_self()) {
		grant->renamer = NULL;
		fiber_mutex_unlock(&grant->renaming);
	} else if (grant->renamer && !grant->calls_under_way) {
		fiber_wake(grant->renamer);
	}
}

static bool always_changes(enum fs_operation operation)
{
	return operation == FS_MAKE_FOLDER || operation == FS_MAKE_SYMLINK || operation == FS_LINK ||
	       operation == FS_REMOVE || operation == FS_RENAME || operation == FS_CHANGE ||
	       operation == FS_SET_XATTR || operation == FS_REMOVE_XATTR || operation == FS_SETTLE;
}

struct gofer_call gofer_call_begin(enum fs_operation operation, struct gofer_grant *grant)
{
	if (grant)
		enter_grant(grant, operation == FS_RENAME);
	struct gofer_call call = {
		.wire = wire_call_of(operation), .grant = grant, .is_change = always_changes(operation)};
	call.released = min_size(released_handles.length / sizeof(uint64_t), FS_MAX_RELEASED);
	size_t size = call.released * sizeof(uint64_t);
	buffer_add_u32(&call.wire.request, (uint32_t)call.released);
	buffer_add(&call.wire.request, buffer_text(&released_handles) + released_handles.length - size, size);
	return call;
}

// Writes `part` so that it ends at `end`, and gives its start.
static char *prepend(char *end, struct name part)
{
	return memcpy(end - part.length, part.text, part.length);
}

void gofer_call_add_name(struct gofer_call *call, const struct dentry *dentry, struct name leaf)
{
	size_t size = leaf.length ? leaf.length + 1 : 0; // each part is followed by a slash or the NUL
	for (const struct dentry *part = dentry; part->parent; part = part->parent) {
		size += part->name.length + 1;
		if (dentry_is_removed(part))
			call->error = -ENOENT;
	}
	if (size > FS_MAX_PATH || leaf.length > NAME_MAX)
		call->error = -ENAMETOOLONG;
	if (call->error)
		return;

	size = max_size(size, 1);
	buffer_add_u32(&call->wire.request, call->grant->index);
	buffer_add_u32(&call->wire.request, (uint32_t)size);
	char *path = buffer_extend(&call->wire.request, size);
	if (!path)
		return;
	memset(path, '/', size);
	char *at = path + size;
	if (leaf.length)
		at = prepend(at - 1, leaf);
	for (const struct dentry *part = dentry; part->parent; part = part->parent)
		at = prepend(at - 1, part->name);
	path[size - 1] = '\0';
}

int gofer_call_run(struct gofer_call *call)
{
	int result = call->wire.request.failed ? -ENOMEM : call->error;
	if (!result && call->wire.request.length > WIRE_MAX_BODY)
		result = -EMSGSIZE;
	call->asked_at = clock_now();
	if (!result) {
		buffer_truncate(&released_handles,
				released_handles.length - call->released * sizeof(uint64_t));
		result = wire_call(client, &call->wire);
	}
	if (call->is_change && result >= 0)
		gofer_watch_fetch();
	if (call->grant)
		leave_grant(call->grant);
	return result;
}

void gofer_call_read_attributes(struct gofer_call *call, struct fs_attributes *out)
{
	cursor_copy(&call->wire.reply, out, sizeof *out);
	if (!(out->mode & S_IFMT) || out->size > INT64_MAX)
		call->wire.reply.failed = true;
}

void gofer_call_read_state(struct gofer_call *call, struct fs_state *out)
{
	gofer_call_read_attributes(call, &out->before);
	gofer_call_read_attributes(call, &out->after);
	out->is_recent = cursor_u64(&call->wire.reply);
}

int gofer_call_run_for_attributes(struct gofer_call *call, struct fs_attributes *out)
{
	int result = gofer_call_run(call);
	if (result < 0)
		return result;
	gofer_call_read_attributes(call, out);
	return call->wire.reply.failed ? -EIO : result;
}

void gofer_call_release(struct gofer_call *call)
{
	wire_call_release(&call->wire);
}
