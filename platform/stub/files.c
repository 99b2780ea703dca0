// Calls that the stub answers about descriptors: the file that was opened last, and open folders.
#include <asm/ioctls.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "platform/stub/answering.h"

static bool is_offered(const struct answers *answers, uint64_t fd, uint32_t offer)
{
	return (int32_t)fd == answers->fd && is_open(answers, offer);
}

static int64_t close_file(struct answers *answers, uint32_t fd)
{
	if (answered_bit(fd) & ~answers->open_fds)
		return is_open(answers, 0) ? -EBADF : UNANSWERED;
	if ((!is_offered(answers, fd, OFFER_CLOSE) && !(answers->folder_fds & answered_bit(fd))) ||
	    !take_plain_note(answers, SYS_close, fd))
		return UNANSWERED;
	if ((int32_t)fd == answers->fd)
		answers->offers &= ~OFFERS_OF_FILE;
	answers->open_fds &= ~answered_bit(fd);
	answers->folder_fds &= ~answered_bit(fd);
	return 0;
}

static int64_t copy_folder(struct answers *answers, const uint64_t *args)
{
	uint64_t free = args[2] < ANSWERED_DESCRIPTORS ? ~answers->open_fds & -answered_bit(args[2]) : 0;
	if (!(answers->folder_fds & answered_bit((uint32_t)args[0])) || !free)
		return UNANSWERED;
	struct answered_copy copy = {(uint32_t)__builtin_ctzll(free), (int32_t)args[1] == F_DUPFD_CLOEXEC};
	if (copy.fd >= answers->fd_limit ||
	    !take_note(answers, (struct answer_note){SYS_fcntl, (uint32_t)args[0], .copy = copy}))
		return UNANSWERED;
	answers->open_fds |= answered_bit(copy.fd);
	answers->folder_fds |= answered_bit(copy.fd);
	return copy.fd;
}

static int64_t give_status(struct answers *answers, uint64_t fd, uint64_t to)
{
	if (!is_offered(answers, fd, OFFER_STATUS) || !holds(&answers->status_term) || !to ||
	    !is_workload_memory(to, sizeof answers->status))
		return UNANSWERED;
	return give_if_asked(to, answers->status, sizeof answers->status);
}

static int64_t if_positioned(const struct answers *answers, uint64_t fd, int64_t result)
{
	return is_offered(answers, fd, OFFER_POSITION) ? result : UNANSWERED;
}

static int64_t control(struct answers *answers, const uint64_t *args)
{
	switch ((int32_t)args[1]) {
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
		return copy_folder(answers, args);
	case F_GETFL:
		return if_positioned(answers, args[0], answers->file_flags);
	case F_GETFD:
		return if_positioned(answers, args[0], answers->descriptor_flags);
	case F_SETFD:
		return args[2] == (uint64_t)answers->descriptor_flags ? if_positioned(answers, args[0], 0)
								      : UNANSWERED;
	default:
		return UNANSWERED;
	}
}

// The call starts with a descriptor, an address and a count.
static bool may_read(const struct answers *answers, const uint64_t *args, uint32_t offer,
		     const struct answer_term *term)
{
	return is_offered(answers, args[0], offer) && holds(term) && args[2] <= INT32_MAX &&
	       is_workload_memory(args[1], args[2]);
}

static int64_t give_content(struct mailbox *mailbox, uint64_t offset)
{
	struct answers *answers = &mailbox->answers;
	const uint64_t *args = mailbox->args;
	if (!may_read(answers, args, OFFER_CONTENT, &answers->status_term) || !answers->content_size ||
	    offset > answers->content_size)
		return UNANSWERED;
	uint64_t size = min_size(args[2], answers->content_size - offset);
	if ((size < args[2] && !(answers->offers & OFFER_ALL_CONTENT)) ||
	    stub_copy((void *)args[1], mailbox->writes + offset, size) < 0 ||
	    !take_plain_note(answers, mailbox->value, size))
		return UNANSWERED;
	return (int64_t)size;
}

static int64_t read_file(struct mailbox *mailbox)
{
	struct answers *answers = &mailbox->answers;
	if (may_read(answers, mailbox->args, OFFER_FILE_END, &answers->end_term))
		return take_plain_note(answers, SYS_read, 0) ? 0 : UNANSWERED;
	int64_t size = give_content(mailbox, (uint64_t)answers->position);
	if (size != UNANSWERED)
		answers->position += size;
	return size;
}

int64_t answer_about_file(struct mailbox *mailbox)
{
	struct answers *answers = &mailbox->answers;
	const uint64_t *args = mailbox->args;
	switch (mailbox->value) {
	case SYS_close:
		return close_file(answers, (uint32_t)args[0]);
	case SYS_read:
		return read_file(mailbox);
	case SYS_pread64:
		return give_content(mailbox, args[3]);
	case SYS_getdents64:
		return may_read(answers, args, OFFER_LISTING_END, &answers->end_term) ? 0 : UNANSWERED;
	case SYS_fcntl:
		return control(answers, args);
	case SYS_lseek:
		return !args[1] && args[2] == SEEK_CUR ? if_positioned(answers, args[0], answers->position)
						       : UNANSWERED;
	case SYS_ioctl:
		return args[1] == TCGETS ? if_positioned(answers, args[0], -ENOTTY) : UNANSWERED;
	case SYS_fstat:
		return give_status(answers, args[0], args[1]);
	case SYS_newfstatat:
		return mailbox->windows[0].size == 1 && (int32_t)args[3] == AT_EMPTY_PATH
			       ? give_status(answers, args[0], args[2])
			       : UNANSWERED;
	default:
		return UNANSWERED;
	}
}
