#include "sentry/fs/synthetic/text_file.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

#define LONGEST_WRITE 256

struct text_file {
	struct file file;
	struct query query;
	struct buffer text;
	bool has_text;
};

static struct text_file *as_text_file(struct file *file)
{
	return container_of(file, struct text_file, file);
}

static struct query query_by(struct task *task, struct file *file)
{
	struct query query = as_text_file(file)->query;
	query.task = task;
	return query;
}

static int remake_text(struct file *file, struct task *task)
{
	struct text_file *text_file = as_text_file(file);
	struct query query = query_by(task, file);
	struct buffer text = {0};
	int error = entry_show(&query, &text);
	buffer_free(error ? &text : &text_file->text);
	if (error)
		return error;
	text_file->text = text;
	text_file->has_text = true;
	return 0;
}

static long text_read(struct file *file, struct io *io, off_t *position)
{
	struct text_file *text_file = as_text_file(file);
	int error = *position == 0 || !text_file->has_text ? remake_text(file, io->task) : 0;
	if (error)
		return error;
	const struct buffer *text = &text_file->text;
	if ((size_t)*position >= text->length || !io_left(io))
		return 0;
	long copied = io_put(io, text->data + *position, text->length - *position);
	if (copied > 0)
		*position += copied;
	return copied;
}

static long text_write(struct file *file, struct io *io, off_t *position)
{
	char text[LONGEST_WRITE + 1];
	if (io_left(io) > LONGEST_WRITE)
		return -EINVAL;
	long length = io_get(io, text, LONGEST_WRITE);
	if (length <= 0)
		return length;
	text[length] = '\0';
	struct query query = query_by(io->task, file);
	int error = query.entry->store(&query, text);
	return error ? error : length;
}

static long text_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	struct query query = query_by(task, file);
	return query.entry->ioctl ? query.entry->ioctl(&query, request, argument) : -ENOTTY;
}

off_t seek_without_end(struct file *file, struct task *task, off_t offset, int whence)
{
	if (whence != SEEK_SET && whence != SEEK_CUR)
		return -EINVAL;
	off_t position;
	if (add_overflows(offset, whence == SEEK_CUR ? file->position : 0, &position) || position < 0)
		return -EINVAL;
	file->position = position;
	return position;
}

static void text_release(struct file *file)
{
	buffer_free(&as_text_file(file)->text);
	mem_free(as_text_file(file));
}

// Programs wait for POLLPRI, which tells of a new mount or setting. None is ever announced.
static uint32_t text_poll(struct file *file, struct task *task)
{
	return POLLIN | POLLRDNORM |
	       (as_text_file(file)->query.entry->is_pollable ? 0 : POLLOUT | POLLWRNORM);
}

#define TEXT_OPERATIONS \
	.read = text_read, .write = text_write, .ioctl = text_ioctl, .seek = seek_without_end, \
	.release = text_release, .positioned = true

static const struct file_ops text_ops = {TEXT_OPERATIONS};
static const struct file_ops pollable_text_ops = {TEXT_OPERATIONS, .poll = text_poll};

int text_file_open(const struct query *query, int flags, struct file **out)
{
	if ((flags & O_ACCMODE) != O_RDONLY && !query->entry->store)
		return -EACCES;
	struct text_file *text_file = mem_alloc(sizeof(*text_file));
	if (!text_file)
		return -ENOMEM;
	bool is_pollable = query->keys[KEY_PROCESS] < 0 || query->entry->is_pollable;
	file_init(&text_file->file, is_pollable ? &pollable_text_ops : &text_ops, flags);
	text_file->query = *query;
	text_file->query.task = NULL;
	*out = &text_file->file;
	return 0;
}

void text_add_escaped(struct buffer *out, const struct buffer *text, const char *special)
{
	out->failed |= text->failed;
	for (const char *rest = buffer_text(text); *rest;) {
		size_t plain = strcspn(rest, special);
		buffer_add(out, rest, plain);
		rest += plain;
		if (*rest)
			buffer_printf(out, "\\%03o", *rest++);
	}
}
