// The answers that are about descriptors: the file that was opened last, and open folders.
#include <string.h>
#include <sys/syscall.h>

#include "sentry/account/quota.h"
#include "sentry/mm/io.h"
#include "sentry/shortcut/lending.h"
#include "sentry/task/task.h"
#include "sentry/task/usage.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/open.h"

// Programs ask for a file's status and its start right after they open it, and read once more right after
// they have come to its end. The host's edits meanwhile are missed.
#define FILE_TERM (200 * MICROSECOND)

enum {
	HEAD_SIZE = 1024, // all that a loader reads of a library
	MOST_UNREAD = 2,
	MOST_FOLDERS = 8, // each is looked at before every run
};

_Static_assert(sizeof(struct stat) == ANSWERED_STATUS_SIZE, "the stub copies a whole struct stat");

// Nobody can tell when such a file is closed, and only the host can change it unseen.
static bool is_quiet_host_file(const struct file *file)
{
	const struct inode *inode = file_inode(file);
	nanos lifetime = inode->filesystem->name_lifetime;
	if ((!inode_is_regular(inode) && !inode_is_folder(inode)) || !lifetime || lifetime == NEVER ||
	    !file_is_readable(file) || file_is_writable(file))
		return false;
	const struct dentry *folder = file->path.dentry->parent;
	return inode->writers <= 0 && inode->attributes.links && !inode->locks &&
	       list_is_empty(&inode->watches) && (!folder || list_is_empty(&folder->inode->watches));
}

bool answers_want_file(const struct task *task, const struct file *file)
{
	return is_quiet_host_file(file) && answers_for(task);
}

// How much of a file to read before it is asked for, going by what the task did with the last ones.
static size_t content_to_lend(const struct task *task, const struct file *file, off_t size)
{
	const struct task_answers *own = &task->answers;
	if (!file_inode(file)->filesystem->is_settled || (file->flags & O_DIRECT) || size == 0 ||
	    own->unread_files >= MOST_UNREAD || quota_limit(LIMIT_IO_RATE) != UNLIMITED)
		return 0;
	// One byte more shows that it is all.
	if (own->reads_much)
		return size < MAX_LENT_CONTENT ? (size_t)size + 1 : 0;
	return HEAD_SIZE;
}

static void offer_content(struct task *task, struct file *file, off_t size)
{
	struct task_answers *own = &task->answers;
	size_t wanted = content_to_lend(task, file, size);
	void *room = wanted ? context_content_room(task->context) : NULL;
	if (!room)
		return;
	struct io io = io_from_local(task, room, wanted);
	long got = file->ops->read(file, &io, &(off_t){0});
	if (got <= 0)
		return;
	context_answers(task->context)->content_size = own->content_size = (uint32_t)got;
	own->offers |= OFFER_CONTENT | (got == size && (size_t)got < wanted ? OFFER_ALL_CONTENT : 0);
	own->unread_files++;
}

void answers_offer_file(struct task *task, int fd, struct file *file, const struct stat *status)
{
	struct task_answers *own = &task->answers;
	struct answers *answers = context_answers(task->context);
	own->fd = fd;
	own->offers = OFFER_STATUS;
	memcpy(answers->status, status, sizeof *status);
	answers->status_term = (struct answer_term){own->epochs.any, platform_ticks_after(FILE_TERM)};
	if (S_ISDIR(status->st_mode))
		own->folder_fds |= answered_bit((uint64_t)fd);
	else
		offer_content(task, file, status->st_size);
}

void answers_note_read(struct task *task, int fd, uint64_t size)
{
	struct task_answers *own = &task->answers;
	if (fd != own->fd)
		return;
	own->unread_files = 0;
	own->reads_much = size > HEAD_SIZE;
	if (own->had_status)
		own->offers = OFFER_STATUS;
}

void answers_note_end(struct task *task, int fd)
{
	const struct file *file = fd == task->answers.fd ? fd_table_peek(task->files, fd) : NULL;
	if (!file || !answers_want_file(task, file))
		return;
	// Whoever shares a folder can only rewind it, which ends the term.
	const struct inode *inode = file_inode(file);
	if (inode_is_folder(inode))
		task->answers.offers |= OFFER_LISTING_END;
	else if (file->ref.count == 1 && file->position == inode->attributes.size)
		task->answers.offers |= OFFER_FILE_END;
	context_answers(task->context)->end_term =
		(struct answer_term){task->answers.epochs.any, platform_ticks_after(FILE_TERM)};
}

static void offer_folders(struct task *task, struct answers *answers)
{
	struct task_answers *own = &task->answers;
	unsigned count = 0;
	for (uint64_t left = own->folder_fds; left;) {
		int fd = ANSWERED_DESCRIPTORS - 1 - __builtin_clzll(left);
		left &= ~answered_bit((uint64_t)fd);
		const struct file *file = count < MOST_FOLDERS ? fd_table_peek(task->files, fd) : NULL;
		if (file && inode_is_folder(file_inode(file)) && is_quiet_host_file(file))
			count++;
		else
			own->folder_fds &= ~answered_bit((uint64_t)fd);
	}
	if (own->folder_fds)
		own->fd_limit = (uint32_t)fd_limit_for_copies(task);
	answers->open_fds = fd_table_first_open(task->files);
	answers->folder_fds = own->folder_fds;
	LEND(answers->fd_limit, own->fd_limit);
}

uint32_t files_offer(struct task *task, struct answers *answers)
{
	const struct task_answers *own = &task->answers;
	offer_folders(task, answers);
	answers->fd = own->fd;
	const struct file *file = fd_table_peek(task->files, own->fd);
	if (!file || !is_quiet_host_file(file))
		return 0;
	uint32_t offers = own->offers & (OFFER_FILE_END | OFFER_LISTING_END);
	// Another descriptor's holder could lock the file, and the lock would outlast the last close.
	if (file->descriptors > 1)
		return offers;
	offers |= (own->offers & OFFER_STATUS) | OFFER_CLOSE;
	if (file->ref.count > 1)
		return offers;
	answers->position = file->position;
	answers->file_flags = file->flags;
	answers->descriptor_flags = fd_table_closes_on_exec(task->files, own->fd) ? FD_CLOEXEC : 0;
	return offers | OFFER_POSITION | (own->offers & (OFFER_CONTENT | OFFER_ALL_CONTENT));
}

static void follow_close(struct task *task, uint64_t fd)
{
	struct task_answers *own = &task->answers;
	bool is_last_opened = fd == (uint64_t)own->fd;
	if (!(own->folder_fds & answered_bit(fd)) && !(is_last_opened && (own->offers & OFFER_CLOSE)))
		return;
	if (is_last_opened)
		own->offers &= ~OFFERS_OF_FILE;
	own->folder_fds &= ~answered_bit(fd);
	struct file *file = fd_table_take(task->files, (int)fd);
	if (file->ref.count > 1) {
		file_put(file);
		return;
	}
	file_uncount_opener(file);
	own->closed[own->closed_count++] = file;
}

static void follow_copy(struct task *task, uint64_t fd, struct answered_copy copy)
{
	struct task_answers *own = &task->answers;
	if (!(own->folder_fds & answered_bit(fd)) || copy.fd >= own->fd_limit ||
	    !(answered_bit(copy.fd) & ~fd_table_first_open(task->files)))
		return;
	if (fd_table_set(task->files, (int)copy.fd, fd_table_peek(task->files, (int)fd),
			 copy.closes_on_exec) == 0)
		own->folder_fds |= answered_bit(copy.fd);
}

static void follow_read(struct task *task, uint64_t size, bool moves)
{
	struct task_answers *own = &task->answers;
	if (size && (!(own->offers & OFFER_CONTENT) || size > own->content_size))
		return;
	off_t *position = size && moves ? &fd_table_peek(task->files, own->fd)->position : NULL;
	if (position && *position <= (off_t)(own->content_size - size))
		*position += (off_t)size;
	own->unread_files = 0;
	task_count_transfer(task, false, (long)size);
}

void files_follow_note(struct task *task, const struct answer_note *note)
{
	if (note->number == SYS_close)
		follow_close(task, note->value);
	else if (note->number == SYS_fcntl)
		follow_copy(task, note->value, note->copy);
	else if (note->number == SYS_read || note->number == SYS_pread64)
		follow_read(task, note->value, note->number == SYS_read);
}
