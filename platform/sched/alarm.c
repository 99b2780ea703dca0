// Alarms, in a pairing heap: setting one takes constant time and no memory.
#include "platform/sched/internal.h"

static struct alarm *earliest;

// Joins two heaps. `previous` of a first child is its parent.
static struct alarm *meld(struct alarm *a, struct alarm *b)
{
	if (!a || !b)
		return a ? a : b;
	struct alarm *parent = b->deadline < a->deadline ? b : a;
	struct alarm *child = parent == a ? b : a;
	child->sibling = parent->child;
	if (child->sibling)
		child->sibling->previous = child;
	child->previous = parent;
	parent->child = child;
	return parent;
}

static struct alarm *pop_sibling(struct alarm **siblings)
{
	struct alarm *first = *siblings;
	if (first) {
		*siblings = first->sibling;
		first->sibling = first->previous = NULL;
	}
	return first;
}

static struct alarm *meld_siblings(struct alarm *siblings)
{
	struct alarm *pairs = NULL;
	while (siblings) {
		struct alarm *first = pop_sibling(&siblings);
		struct alarm *pair = meld(first, pop_sibling(&siblings));
		pair->sibling = pairs;
		pairs = pair;
	}
	struct alarm *heap = NULL;
	while (pairs)
		heap = meld(heap, pop_sibling(&pairs));
	return heap;
}

void alarm_cancel(struct alarm *alarm)
{
	if (!alarm->armed)
		return;
	struct alarm *children = meld_siblings(alarm->child);
	if (alarm == earliest) {
		earliest = children;
	} else {
		struct alarm *previous = alarm->previous;
		*(previous->child == alarm ? &previous->child : &previous->sibling) = alarm->sibling;
		if (alarm->sibling)
			alarm->sibling->previous = previous;
		earliest = meld(earliest, children);
	}
	alarm->child = alarm->sibling = alarm->previous = NULL;
	alarm->armed = false;
}

void alarm_set(struct alarm *alarm, nanos deadline)
{
	alarm_cancel(alarm);
	if (deadline == NEVER)
		return;
	alarm->deadline = deadline;
	alarm->armed = true;
	earliest = meld(earliest, alarm);
	home_reset_timer(deadline);
}

nanos alarms_ring(void)
{
	// An alarm that sets itself again in the past must not keep fibers from running.
	nanos now = clock_now();
	for (unsigned budget = 1024; budget && earliest && earliest->deadline <= now; budget--) {
		struct alarm *alarm = earliest;
		alarm_cancel(alarm);
		alarm->ring(alarm);
	}
	return earliest ? earliest->deadline : NEVER;
}
