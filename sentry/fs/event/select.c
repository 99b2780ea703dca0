#include "sentry/fs/event/select.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/event/poll.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

#define WORD_BITS 64

// What puts a descriptor in each set. The first bit of each is in no other, so it tells which sets asked.
static const short asks[SELECT_SETS] = {POLLIN, POLLOUT, POLLPRI};
static const short answers[SELECT_SETS] = {
	POLLIN | POLLRDNORM | POLLRDBAND | POLLHUP | POLLERR | POLLNVAL,
	POLLOUT | POLLWRNORM | POLLWRBAND | POLLERR | POLLNVAL,
	POLLPRI | POLLNVAL,
};

struct selection {
	size_t limit, words;
	uint64_t *bits[SELECT_SETS];
};

// The descriptors of one word that are in any set.
static uint64_t selected_in_word(const struct selection *selection, size_t word)
{
	uint64_t bits = 0;
	for (int set = 0; set < SELECT_SETS; set++)
		bits |= selection->bits[set][word];
	size_t valid = selection->limit - word * WORD_BITS;
	return valid < WORD_BITS ? bits & ((UINT64_C(1) << valid) - 1) : bits;
}

static size_t count_selected(const struct selection *selection)
{
	size_t count = 0;
	for (size_t word = 0; word < selection->words; word++)
		count += __builtin_popcountll(selected_in_word(selection, word));
	return count;
}

static int make_requests(struct task *task, const struct selection *selection, struct pollfd *request)
{
	for (size_t word = 0; word < selection->words; word++) {
		for (uint64_t left = selected_in_word(selection, word); left; left &= left - 1, request++) {
			int bit = __builtin_ctzll(left);
			request->fd = (int)(word * WORD_BITS) + bit;
			if (!fd_table_peek(task->files, request->fd))
				return -EBADF;
			for (int set = 0; set < SELECT_SETS; set++)
				if (selection->bits[set][word] >> bit & 1)
					request->events = (short)(request->events | answers[set]);
		}
	}
	return 0;
}

static long mark_ready(struct selection *selection, const struct pollfd *requests, size_t count)
{
	long marked = 0;
	for (int set = 0; set < SELECT_SETS; set++) {
		uint64_t *bits = selection->bits[set];
		memset(bits, 0, selection->words * sizeof(*bits));
		for (const struct pollfd *request = requests; request < requests + count; request++) {
			if (!(request->events & asks[set]) || !(request->revents & answers[set]))
				continue;
			bits[request->fd / WORD_BITS] |= UINT64_C(1) << request->fd % WORD_BITS;
			marked++;
		}
	}
	return marked;
}

static long wait_for_selection(struct task *task, struct selection *selection, nanos deadline)
{
	size_t count = count_selected(selection);
	SCOPED_MEM struct pollfd *requests = mem_alloc_array(count + 1, sizeof(*requests));
	if (!requests)
		return -ENOMEM;
	long result = make_requests(task, selection, requests);
	if (!result)
		result = poll_descriptors(task, requests, count, 0, deadline);
	return result < 0 ? result : mark_ready(selection, requests, count);
}

long select_descriptors(struct task *task, int limit, const struct uaddr sets[SELECT_SETS], nanos deadline)
{
	if (limit < 0)
		return -EINVAL;
	struct selection selection = {.limit = min_size(limit, fd_table_capacity(task->files))};
	selection.words = (selection.limit + WORD_BITS - 1) / WORD_BITS;
	size_t size = selection.words * sizeof(uint64_t);
	SCOPED_MEM uint64_t *storage = mem_alloc_array(selection.words * SELECT_SETS + 1, sizeof(*storage));
	if (!storage)
		return -ENOMEM;

	for (int set = 0; set < SELECT_SETS; set++) {
		selection.bits[set] = storage + set * selection.words;
		if (!uaddr_is_null(sets[set]) && copy_from_user(task, selection.bits[set], sets[set], size))
			return -EFAULT;
	}
	long ready = wait_for_selection(task, &selection, deadline);
	for (int set = 0; set < SELECT_SETS && ready >= 0; set++)
		if (!uaddr_is_null(sets[set]) && copy_to_user(task, sets[set], selection.bits[set], size))
			return -EFAULT;
	return ready;
}
