#include "sentry/task/signal_queue.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/signal_action.h"

// In the whole sandbox, whatever its root sets RLIMIT_SIGPENDING to.
#define MAX_QUEUED_SIGNALS 131072

static size_t queued_copies;

static void free_copy(struct queued_signal *signal, siginfo_t *delivered)
{
	queued_copies--;
	mem_free(signal);
}

int signal_queue_add(struct signal_queue *queue, const siginfo_t *info, uint64_t limit)
{
	bool realtime = info->si_signo >= SIGNAL_FIRST_REALTIME;
	if (!realtime && queue->pending & SIGNAL_BIT(info->si_signo))
		return 0;

	// What kill and the kernel send is bounded by the number of tasks.
	bool exempt = !realtime && info->si_code >= 0;
	bool fits = exempt || queued_copies < min_size(limit, MAX_QUEUED_SIGNALS);
	struct queued_signal *copy = fits ? mem_alloc(sizeof *copy) : NULL;
	if (copy) {
		queued_copies++;
		copy->info = *info;
		copy->taken = free_copy;
		signal_queue_add_owned(queue, copy);
	} else if (realtime && info->si_code != SI_USER && info->si_code != SI_KERNEL) {
		return -EAGAIN;
	}
	queue->pending |= SIGNAL_BIT(info->si_signo);
	return 0;
}

void signal_queue_add_owned(struct signal_queue *queue, struct queued_signal *signal)
{
	signal->queue = queue;
	list_append(&queue->entries, &signal->link);
	queue->pending |= SIGNAL_BIT(signal->info.si_signo);
}

static struct queued_signal *first_entry(const struct signal_queue *queue, int number)
{
	list_for_each(entry, &queue->entries, struct queued_signal, link) {
		if (entry->info.si_signo == number)
			return entry;
	}
	return NULL;
}

void signal_cancel_queued(struct queued_signal *signal)
{
	struct signal_queue *queue = TAKE(signal->queue);
	if (!queue)
		return;
	list_remove(&signal->link);
	if (!first_entry(queue, signal->info.si_signo))
		queue->pending &= ~SIGNAL_BIT(signal->info.si_signo);
}

int signal_queue_take(struct signal_queue *queue, signal_set wanted, siginfo_t *info)
{
	signal_set ready = queue->pending & wanted;
	if (!ready)
		return 0;
	// Faults go first, so that their frame points at the instruction that made them.
	int number = __builtin_ctzll(ready & FAULT_SIGNALS ? ready & FAULT_SIGNALS : ready) + 1;

	struct queued_signal *entry = first_entry(queue, number);
	if (!entry) {
		queue->pending &= ~SIGNAL_BIT(number);
		*info = (siginfo_t){.si_signo = number, .si_code = SI_USER};
		return number;
	}
	*info = entry->info;
	signal_cancel_queued(entry);
	if (entry->taken)
		entry->taken(entry, info);
	return number;
}

void signal_queue_discard(struct signal_queue *queue, signal_set signals)
{
	if (!(queue->pending & signals))
		return;
	queue->pending &= ~signals;

	// Set aside first, because an owner may send its signal again.
	struct list discarded = {0};
	list_for_each_safe(entry, &queue->entries, struct queued_signal, link) {
		if (SIGNAL_BIT(entry->info.si_signo) & signals) {
			list_remove(&entry->link);
			list_append(&discarded, &entry->link);
		}
	}
	list_for_each_safe(entry, &discarded, struct queued_signal, link) {
		list_remove(&entry->link);
		entry->queue = NULL;
		if (entry->taken)
			entry->taken(entry, NULL);
	}
}
