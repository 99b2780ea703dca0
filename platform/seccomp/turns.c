// Taking turns with a stub through its mailbox.
#include <string.h>

#include "platform/seccomp/seccomp.h"

_Static_assert((int)MAX_HOST_CALLS <= (int)MAILBOX_ORDERS, "a batch fits the mailbox");

void turn_give(struct seated_context *stub, enum mailbox_message command, uint64_t value)
{
	struct mailbox *mailbox = stub->mailbox;
	riders_depart(stub);
	mailbox->answered_at = stub->answered_at = cpu_ticks();
	mailbox->message = command;
	mailbox->value = value;
	if (atomic_exchange(&mailbox->turn, TURN_STUB) == TURN_SENTRY_STUB_ASLEEP)
		sched_wake_later(&mailbox->turn);
	else if (patience_allows(&mailbox->patience, stub->answered_at))
		sched_expect_call(READ_ONCE(mailbox->cpu));
}

static bool take_turn(struct seated_context *stub)
{
	if (stub->context.dead)
		return false;
	stub->mailbox->taken_at = cpu_ticks();
	atomic_store_explicit(&stub->mailbox->taken, 1, memory_order_release);
	sched_staff_cpu(READ_ONCE(stub->mailbox->cpu));
	return true;
}

bool turn_await(struct seated_context *stub)
{
	while (!turn_is_ours(stub) && !stub->context.dead)
		context_wait(&stub->context);
	return take_turn(stub);
}

// A new stub rings before it does anything else, so that the worker on its own CPU sees it through the gate.
bool turn_await_birth(struct seated_context *stub)
{
	if (stub->born)
		return !stub->context.dead;
	while (!stub->rung && !turn_is_ours(stub) && !stub->context.dead)
		context_wait(&stub->context);
	stub->born = gate_serve(stub) && take_turn(stub);
	return stub->born;
}

// Polling does nothing for a gated call, so each counts against it.
static void post_orders(struct seated_context *stub)
{
	gate_post(&stub->orders);
	stub->lead -= min_size(stub->lead, 2 * POLLING_GAP_TICKS);
}

size_t turn_order(struct context *context, const struct host_call *calls, size_t count, int64_t *results)
{
	struct seated_context *stub = seated(context);
	struct mailbox *mailbox = stub->mailbox;
	if (!turn_await_birth(stub))
		return 0;
	stub->orders.count = stub->orders.passed = 0;
	stub->orders.are_last = false;
	for (size_t i = 0; i < count; i++) {
		mailbox->orders[i] = calls[i];
		if (calls[i].number != HOST_CALL_SWAP_WORD)
			stub->orders.calls[stub->orders.count++] = calls[i];
	}
	post_orders(stub);
	turn_give(stub, COMMAND_ORDERS, count);
	if (!gate_serve(stub) || !take_turn(stub))
		return 0;
	size_t done = min_size(READ_ONCE(mailbox->value), count);
	memcpy(results, mailbox->results, done * sizeof *results);
	return done;
}

void turn_give_last_order(struct seated_context *stub, const struct host_call *call, uint64_t result)
{
	stub->mailbox->orders[0] = stub->orders.calls[0] = *call;
	stub->orders.count = 1;
	stub->orders.passed = 0;
	stub->orders.are_last = true;
	post_orders(stub);
	turn_give(stub, COMMAND_ORDER_AND_RETURN, result);
}
