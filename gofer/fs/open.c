// Opening files, and working on those that the gofer keeps open. Only a regular file's descriptor is ever
// sent, and it is open for writing only where the rules allow a change.
#include <errno.h>
#include <fcntl.h>

#include "base/host.h"
#include "gofer/fs/io.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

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
	return tree_reopen(gofer, found, host_access(opening->flags) | (truncates ? O_TRUNC : 0));
}

static int open_to_read(struct fs_gofer *gofer, struct opening *opening)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = tree_find(gofer, &opening->object, &found);
	return error ? error : open_found(gofer, opening, &found);
}

static int open_existing(struct fs_gofer *gofer, struct opening *opening, const struct place *place)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = tree_find_at(opening->object.name.root, place, opening->object.inode, &found);
	if (error)
		return error;
	if (!(opening->flags & FS_OPEN_UNNAMED))
		return open_found(gofer, opening, &found);
	return tree_open(found.fd, ".", O_TMPFILE | host_access(opening->flags), opening->mode);
}

// Only with O_EXCL is it certain that what the host opens is a regular file.
static int create(const struct opening *opening, const struct place *place)
{
	return tree_open(place->folder, place->leaf, O_CREAT | O_EXCL | host_access(opening->flags),
			 opening->mode);
}

static int open_to_change(struct fs_gofer *gofer, struct opening *opening)
{
	SCOPED_PLACE struct place place = {0};
	pthread_rwlock_rdlock(&gofer->names);
	int fd = rules_place_to_change(gofer, opening->object.name, CHANGE_IN_PLACE, &place);
	if (fd == 0)
		fd = opening->flags & FS_OPEN_CREATE ? create(opening, &place)
						     : open_existing(gofer, opening, &place);
	pthread_rwlock_unlock(&gofer->names);
	return fd;
}

static bool flags_make_sense(uint32_t flags)
{
	if (flags & FS_OPEN_FOLDER)
		return flags == FS_OPEN_FOLDER;
	if ((flags & FS_OPEN_UNNAMED) && (flags & FS_OPEN_CREATE))
		return false;
	return !(flags & ~(uint32_t)FS_OPEN_ALL);
}

// Takes over `fd`.
static int hand_over(struct fs_gofer *gofer, const struct opening *opening, int fd,
		     struct wire_request *request)
{
	bool unnamed = opening->flags & FS_OPEN_UNNAMED;
	bool passes = gofer->transport == WIRE_SOCKET && !(opening->flags & FS_OPEN_FOLDER);
	uint64_t number = 0;
	int error = 0;
	if (passes)
		request->descriptor = fd;
	if (passes && unnamed)
		fd = (int)host_result(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	if (fd < 0)
		return fd;
	if (!passes || unnamed)
		error = handles_add(&gofer->handles, (struct handle){fd, opening->object.name.root, unnamed},
				    &number);
	buffer_add_u64(&request->reply, number);
	return error;
}

int serve_open(struct fs_gofer *gofer, struct wire_request *request)
{
	struct opening opening = {.object.name = name_read(gofer, &request->body)};
	opening.object.inode = cursor_u64(&request->body);
	opening.flags = cursor_u32(&request->body);
	opening.mode = rules_mode(cursor_u32(&request->body));
	if (!cursor_finished(&request->body) || !flags_make_sense(opening.flags))
		return -EPROTO;

	SCOPED_FD int fd = opening.flags & FLAGS_THAT_CHANGE ? open_to_change(gofer, &opening)
							     : open_to_read(gofer, &opening);
	if (fd < 0)
		return fd;
	int error = opening.attributes_known ? 0 : tree_stat(fd, "", &opening.attributes);
	if (error)
		return error;
	buffer_add(&request->reply, &opening.attributes, sizeof opening.attributes);
	return hand_over(gofer, &opening, take_fd(&fd), request);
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
	long result = fs_io_perform(handle.fd, &io, data);
	host_close(&handle.fd);
	if (result >= 0)
		buffer_truncate(&request->reply, (size_t)result);
	buffer_add(&request->reply, &io, sizeof io);
	return (int)result;
}
