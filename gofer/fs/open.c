// Opening files, and working on those that the gofer keeps open. Only a regular file's descriptor is ever
// sent, and it is open for writing only where the rules allow a change.
#include <errno.h>
#include <fcntl.h>

#include "base/host.h"
#include "gofer/fs/change.h"
#include "gofer/fs/io.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/state.h"

#define FLAGS_THAT_CHANGE (FS_OPEN_WRITE | FS_OPEN_CREATE | FS_OPEN_TRUNCATE | FS_OPEN_UNNAMED)

struct opening {
	struct object object;
	uint32_t flags;
	mode_t mode;

	bool attributes_known;
	struct fs_attributes attributes;
};

static int host_access(uint32_t flags)
{
	if (!(flags & FS_OPEN_WRITE))
		return O_RDONLY;
	return flags & FS_OPEN_READ ? O_RDWR : O_WRONLY;
}

static int open_found(struct fs_gofer *gofer, struct opening *opening, struct found *found)
{
	if (opening->flags & FS_OPEN_FOLDER)
		return tree_reopen(gofer, found, O_RDONLY | O_DIRECTORY);
	if (S_ISDIR(found->attributes.mode))
		return -EISDIR;
	int error = opening->flags & (FS_OPEN_WRITE | FS_OPEN_TRUNCATE) ? rules_disarm(found) : 0;
	if (error)
		return error;
	bool truncates = opening->flags & FS_OPEN_TRUNCATE;
	opening->attributes = found->attributes;
	opening->attributes_known = !truncates;
	return tree_open_found(gofer, found, host_access(opening->flags) | (truncates ? O_TRUNC : 0));
}

static int open_to_read(struct fs_gofer *gofer, struct opening *opening)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = rules_find(gofer, &opening->object, opening->flags & FS_OPEN_FOLDER ? TO_READ : TO_OPEN,
			       &found);
	return error ? error : open_found(gofer, opening, &found);
}

static int open_existing(struct fs_gofer *gofer, struct opening *opening, const struct change *change)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = change_find_file(change, opening->object.inode, &found);
	if (error)
		return error;
	if (opening->flags & FS_OPEN_UNNAMED)
		return change_make_unnamed(change, &found, host_access(opening->flags), opening->mode);
	if (S_ISREG(found.attributes.mode)) {
		// The content may be left behind only if truncating is sure to be allowed.
		bool is_emptied = (opening->flags & FS_OPEN_TRUNCATE) && (found.attributes.mode & S_IWUSR);
		error = change_take(change, !is_emptied, &found);
	}
	return error ? error : open_found(gofer, opening, &found);
}

static int open_to_change(struct fs_gofer *gofer, struct opening *opening)
{
	bool creates = opening->flags & FS_OPEN_CREATE, is_unnamed = opening->flags & FS_OPEN_UNNAMED;
	SCOPED_CHANGE struct change change = {0};
	int error = rules_judge(opening->object.name, creates ? CHANGE_CREATE : CHANGE_IN_PLACE,
				is_unnamed ? S_IFDIR : S_IFREG, &change);
	if (error)
		return error;
	if (change.is_stored && (opening->flags & FS_OPEN_ON_HOST))
		return -EROFS;
	struct blueprint blueprint = {S_IFREG | opening->mode, host_access(opening->flags), NULL};
	SCOPED_FD int fd =
		creates ? change_make(&change, &blueprint) : open_existing(gofer, opening, &change);
	if (fd < 0 || is_unnamed)
		return take_fd(&fd);
	change_report(&change, creates ? "create" : "write");
	if (change.is_stored && !opening->attributes_known) {
		error = layer_stat(change.name, &opening->attributes);
		opening->attributes_known = true;
	}
	return error ? error : take_fd(&fd);
}

static bool flags_make_sense(uint32_t flags)
{
	if (flags & FS_OPEN_FOLDER)
		return flags == FS_OPEN_FOLDER;
	if ((flags & FS_OPEN_UNNAMED) && (flags & FS_OPEN_CREATE))
		return false;
	return !(flags & ~(uint32_t)FS_OPEN_ALL);
}

// Takes over `opened`. Once the handle is there, another request may close it.
static int hand_over_handle(struct fs_gofer *gofer, const struct opening *opening, int opened,
			    struct buffer *reply)
{
	SCOPED_FD int fd = opened;
	size_t place = reply->length;
	uint64_t number = 0;
	buffer_add_u64(reply, number);
	int error = state_add_opened(fd, opening->flags & FS_OPEN_WITH_START, reply);
	if (error || reply->failed)
		return error ? error : -ENOMEM;
	struct handle handle = {.fd = take_fd(&fd),
				.root = opening->object.name.root,
				.unnamed = opening->flags & FS_OPEN_UNNAMED};
	error = handles_add(&gofer->handles, handle, &number);
	memcpy(reply->data + place, &number, sizeof number);
	return error;
}

// Takes over `fd`.
static int hand_over(struct fs_gofer *gofer, const struct opening *opening, int fd,
		     struct wire_request *request)
{
	bool unnamed = opening->flags & FS_OPEN_UNNAMED;
	bool passes = gofer->transport == WIRE_SOCKET && !(opening->flags & FS_OPEN_FOLDER);
	if (!passes && !(opening->flags & FS_OPEN_FOLDER))
		return hand_over_handle(gofer, opening, fd, &request->reply);
	uint64_t number = 0;
	int error = 0;
	if (passes)
		request->descriptor = fd;
	if (passes && unnamed)
		fd = (int)host_result(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	if (fd < 0)
		return fd;
	if (!passes || unnamed)
		error = handles_add(&gofer->handles,
				    (struct handle){fd, opening->object.name.root, unnamed, false}, &number);
	buffer_add_u64(&request->reply, number);
	return error;
}

static struct opening read_opening(const struct fs_gofer *gofer, struct cursor *body)
{
	struct opening opening = {.object.name = name_read(gofer, body)};
	opening.object.inode = cursor_u64(body);
	opening.flags = cursor_u32(body);
	opening.mode = tree_mode(cursor_u32(body));
	return opening;
}

// Takes over `result`, which is a descriptor or a negative errno.
static int reply_with_file(struct fs_gofer *gofer, struct opening *opening, int result,
			   struct wire_request *request)
{
	SCOPED_FD int fd = result;
	if (fd < 0)
		return fd;
	int error = opening->attributes_known ? 0 : tree_stat(fd, "", &opening->attributes);
	if (error)
		return error;
	buffer_add(&request->reply, &opening->attributes, sizeof opening->attributes);
	return hand_over(gofer, opening, take_fd(&fd), request);
}

static int serve_open_to_change(struct fs_gofer *gofer, struct wire_request *request)
{
	struct opening opening = read_opening(gofer, &request->body);
	return reply_with_file(gofer, &opening, open_to_change(gofer, &opening), request);
}

int serve_open(struct fs_gofer *gofer, struct wire_request *request)
{
	struct cursor body = request->body;
	struct opening opening = read_opening(gofer, &body);
	if (!cursor_finished(&body) || !flags_make_sense(opening.flags))
		return -EPROTO;
	if (opening.flags & FLAGS_THAT_CHANGE)
		return serve_locked(gofer, NAMES_SHARED, serve_open_to_change, request);
	return reply_with_file(gofer, &opening, open_to_read(gofer, &opening), request);
}

int serve_settle(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	if (!cursor_finished(&request->body) || object.handle)
		return -EPROTO;

	SCOPED_CHANGE struct change change = {0};
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = rules_judge(object.name, CHANGE_IN_PLACE, S_IFREG, &change);
	if (!error)
		error = change_find_file(&change, object.inode, &file);
	if (!error && change.is_checked)
		error = change_finish(&change, "write");
	return error ? error : change_reply(&change, file.fd, &request->reply);
}

int serve_io(struct fs_gofer *gofer, struct wire_request *request)
{
	uint64_t number = cursor_u64(&request->body);
	struct fs_io io;
	cursor_copy(&request->body, &io, sizeof io);
	void *data = (void *)cursor_take(&request->body, fs_io_input_size(&io));
	size_t room = fs_io_output_size(&io);
	if (!cursor_finished(&request->body) || room > FS_MAX_TRANSFER)
		return -EPROTO;
	if (room)
		data = buffer_extend(&request->reply, room);
	if (request->reply.failed)
		return -ENOMEM;

	struct handle handle;
	int error = handles_get(&gofer->handles, number, &handle);
	if (error)
		return error;
	SCOPED_FD int fd = handle.fd;
	struct fs_state state;
	error = state_begin(fd, &state);
	long result = error ? error : fs_io_perform(fd, &io, data);
	if (result < 0)
		return (int)result;
	error = state_end(fd, &state);
	buffer_truncate(&request->reply, (size_t)result);
	buffer_add(&request->reply, &io, sizeof io);
	buffer_add(&request->reply, &state, sizeof state);
	return error ? error : (int)result;
}

int serve_close(struct fs_gofer *gofer, struct wire_request *request)
{
	return cursor_finished(&request->body) ? 0 : -EPROTO;
}
