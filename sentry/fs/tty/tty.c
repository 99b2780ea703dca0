#include "sentry/fs/tty/tty.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "base/alloc.h"
#include "sentry/fs/tty/ioctl.h"
#include "sentry/fs/tty/job_control.h"
#include "sentry/task/session.h"
#include "sentry/task/task.h"

// The unit of VTIME.
#define TENTH (SECOND / 10)

struct tty_file {
	struct file file;
	struct tty *tty;
};

static struct tty *terminals[TTY_LIMIT];

int tty_register(struct tty *tty, const struct tty_driver *driver, const struct task *owner)
{
	for (int index = 0; index < TTY_LIMIT; index++) {
		if (terminals[index])
			continue;
		*tty = (struct tty){
			.ref = REF_ONE, .driver = driver, .index = index, .owner = owner->credentials->fsuid};
		terminals[index] = tty;
		return 0;
	}
	return -ENOSPC;
}

struct tty *tty_get(struct tty *tty)
{
	ref_get(&tty->ref);
	return tty;
}

void tty_put(struct tty *tty)
{
	if (!ref_put(&tty->ref))
		return;
	terminals[tty->index] = NULL;
	if (tty->driver->release)
		tty->driver->release(tty);
}

static struct tty *unless_hung_up(struct tty *tty)
{
	return tty && !tty->hung_up ? tty : NULL;
}

struct tty *tty_find(int index)
{
	return index >= 0 && index < TTY_LIMIT ? unless_hung_up(terminals[index]) : NULL;
}

struct tty *tty_controlling(const struct task *task)
{
	const struct session *session = process_session(task->process);
	return session ? unless_hung_up(session->tty) : NULL;
}

// ---- An open terminal

static struct tty *tty_of(struct file *file)
{
	return container_of(file, struct tty_file, file)->tty;
}

// A driver may have slept since it found the terminal busy, so this looks again once it is on the queue.
static int await(struct file *file, struct task *task, uint32_t event, nanos deadline)
{
	if (file_is_nonblocking(file))
		return -EAGAIN;
	SCOPED_WAITER struct waiter waiter = {.events = event, .task = task};
	wait_queue_add(file->queue, &waiter);
	if (file_poll(file, task) & (event | POLLHUP | POLLERR))
		return signal_pending(task) ? -ERESTARTSYS : 0;
	return task_block(task, deadline);
}

// When a read ends: VMIN and VTIME.
struct read_rule {
	bool canonical;
	long minimum;
	nanos deadline;
	nanos gap; // the longest wait after a byte
};

static struct read_rule rule_for(const struct terminal_modes *modes)
{
	if (modes->local & ICANON)
		return (struct read_rule){true, 1, NEVER, NEVER};
	nanos time = modes->characters[VTIME] * TENTH;
	if (!modes->characters[VMIN])
		return (struct read_rule){false, 1, deadline_after(time), NEVER};
	return (struct read_rule){false, modes->characters[VMIN], NEVER, time ? time : NEVER};
}

static long read_by_rule(struct file *file, struct io *io, struct read_rule rule)
{
	struct tty *tty = tty_of(file);
	long total = 0;
	while (total < rule.minimum && io_left(io)) {
		long got = tty->hung_up ? -EIO : tty_permit_access(tty, io->task, SIGTTIN);
		if (!got)
			got = tty->driver->read(tty, io);
		if (got > 0) {
			total += got;
			rule.deadline = deadline_after(rule.gap);
			continue;
		}
		if (got != -EAGAIN)
			return total ? total : got;
		bool expired = !rule.canonical && rule.deadline <= clock_now();
		int error = expired ? -ETIMEDOUT : await(file, io->task, POLLIN, rule.deadline);
		if (error)
			return total || error == -ETIMEDOUT ? total : error;
	}
	return total;
}

static long tty_read(struct file *file, struct io *io, off_t *position)
{
	struct tty *tty = tty_of(file);
	struct terminal_modes modes;
	if (tty->hung_up || tty->driver->get_modes(tty, &modes))
		return 0;
	return read_by_rule(file, io, rule_for(&modes));
}

static int permit_write(struct tty *tty, struct task *task)
{
	struct terminal_modes modes;
	if (tty_is_in_background(tty, task) && !tty->driver->get_modes(tty, &modes) && modes.local & TOSTOP)
		return tty_permit_access(tty, task, SIGTTOU);
	return 0;
}

static long tty_write(struct file *file, struct io *io, off_t *position)
{
	struct tty *tty = tty_of(file);
	long total = 0;
	long result = permit_write(tty, io->task);
	while (result >= 0 && io_left(io)) {
		result = tty->hung_up ? -EIO : tty->driver->write(tty, io);
		if (result > 0)
			total += result;
		else if (result == -EAGAIN)
			result = await(file, io->task, POLLOUT, NEVER);
	}
	return total || result >= 0 ? total : result;
}

static uint32_t tty_poll(struct file *file, struct task *task)
{
	struct tty *tty = tty_of(file);
	if (tty->hung_up)
		return POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM | POLLERR | POLLHUP;
	return tty->driver->poll(tty);
}

static long tty_file_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	struct tty *tty = tty_of(file);
	if (tty->hung_up)
		return request == TIOCSPGRP ? -ENOTTY : -EIO;
	return tty_ioctl(tty, task, request, argument);
}

static void count_files(struct tty *tty, int change)
{
	tty->files += change;
	if (tty->driver->files_changed)
		tty->driver->files_changed(tty);
}

static void tty_file_release(struct file *file)
{
	struct tty *tty = tty_of(file);
	mem_free(container_of(file, struct tty_file, file));
	count_files(tty, -1);
	tty_put(tty);
}

static const struct file_ops tty_file_ops = {
	.read = tty_read,
	.write = tty_write,
	.poll = tty_poll,
	.ioctl = tty_file_ioctl,
	.release = tty_file_release,
	.waits_itself = true,
};

int tty_open(struct tty *tty, struct task *task, int flags, struct file **out)
{
	if (!tty)
		return -ENXIO;
	if (tty->locked)
		return -EIO;
	if (tty->exclusive && !task_capable(task, CAP_SYS_ADMIN))
		return -EBUSY;
	struct tty_file *opened = mem_alloc(sizeof(*opened));
	if (!opened)
		return -ENOMEM;
	file_init(&opened->file, &tty_file_ops, flags & ~O_NOCTTY);
	opened->file.queue = &tty->queue;
	opened->tty = tty_get(tty);
	count_files(tty, 1);
	if (!(flags & O_NOCTTY) && file_is_readable(&opened->file) && !tty->session &&
	    process_leads_session(task->process) && !tty_controlling(task))
		tty_attach(tty, task->process);
	*out = &opened->file;
	return 0;
}

int tty_open_by_name(struct tty *tty, struct task *task, int flags, struct file **out)
{
	char name[32];
	snprintf(name, sizeof(name), "/dev/pts/%d", tty->index);
	SCOPED_PATH struct path path = {0};
	int error = path_lookup(location_at_cwd(NULL, name), 0, &path);
	if (!error)
		error = tty_open(tty, task, flags, out);
	if (!error)
		(*out)->path = path_get(&path);
	return error;
}
