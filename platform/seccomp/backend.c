// Starting, cloning and running stubs under seccomp.
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/seccomp/seccomp.h"

// Polling is for a run of calls, not for a burst: starting it costs what ten calls save.
#define LEAD_TO_POLL_TICKS (1500 * TICKS_PER_MICROSECOND)
#define LONGEST_LEAD_TICKS (2 * LEAD_TO_POLL_TICKS)

enum {
	MAX_CLONE_ATTEMPTS = 32,
};

// Runs in the template, and returns only on failure.
static int set_up_template(void)
{
	char *area = (char *)stub_area_address();
	struct seat *seat = mmap(area + STUB_SEATS_OFFSET, STUB_SEAT_SIZE, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_FIXED, seats_descriptor(), 0);
	if (seat == MAP_FAILED ||
	    mmap(area + STUB_DOORBELLS_OFFSET, sizeof(struct doorbells), PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_FIXED, doorbells_descriptor(), 0) == MAP_FAILED ||
	    mmap(area + STUB_BULLETIN_OFFSET, sizeof(struct bulletin), PROT_READ, MAP_SHARED | MAP_FIXED,
		 bulletin_descriptor(), 0) == MAP_FAILED)
		return host_error();
	int error = frame_install_handlers();
	int listener = error ? error : stub_filter_install(true);
	if (listener < 0)
		return listener;
	// The first trap, which never returns, tells the Sentry the listener's number.
	syscall(SYS_getpid, listener);
	return -ENOSYS;
}

static int start(struct context *template)
{
	struct seated_context *stub = seated(template);
	int error = doorbells_descriptor();
	if (error >= 0)
		error = bulletin_descriptor();
	if (error >= 0)
		error = seats_setup();
	if (error >= 0)
		error = seat_assign(stub);
	if (error >= 0)
		error = template_fork(template, seats_descriptor(), set_up_template);
	while (!error && !turn_is_ours(stub)) {
		doorbells_await_ring(MILLISECOND);
		error = template_failure(template);
	}
	if (error)
		return error;
	gate_open((int)stub->mailbox->args[0]);
	stub->orders.pid = template->pid;
	stub->born = true;
	return 0;
}

// The last of the calls is the clone, whose result this gives. The gate fails one that a signal restarted, so
// that is ordered again once it is known to have left no child.
static int64_t order_clone(struct seated_context *parent, const struct host_call *calls, size_t count)
{
	for (int attempt = 0; attempt < MAX_CLONE_ATTEMPTS; attempt++) {
		int64_t results[MAX_HOST_CALLS];
		parent->orders.clone_restarted = false;
		if (turn_order(&parent->context, calls, count, results) == count && results[count - 1] >= 0)
			return results[count - 1];
		stubs_check_for_strays();
		if (!parent->orders.clone_restarted)
			break;
	}
	return -EAGAIN;
}

static int clone_into_seat(struct seated_context *parent, struct seated_context *child)
{
	bool same_space = child->context.space == parent->context.space;
	uint64_t pidfd_address = seat_address(parent) + offsetof(struct seat, mailbox.child_pidfd);
	uint64_t mailbox_address = seat_address(child) + offsetof(struct seat, mailbox);
	struct host_call calls[2], *call = calls;
	if (same_space) {
		*call++ = seat_map_call(child);
		*call = stub_clone_call(true, mailbox_address, pidfd_address);
		call->args[3] = mailbox_address;
	} else {
		uint32_t inherited = seated_space(parent->context.space)->seat_count;
		child->orders.count = birth_calls(child->orders.calls, stub_area_address(),
						  seats_descriptor(), child->slot, inherited);
		gate_post(&child->orders);
		*call = stub_clone_call(false, stub_area_address() + STUB_SCRATCH_OFFSET + SCRATCH_SIZE,
					pidfd_address);
		call->args[4] = (uint64_t)inherited << 32 | child->slot;
	}

	int64_t result = order_clone(parent, calls, (size_t)(call - calls) + 1);
	if (result < 0)
		return (int)result;
	pid_t pid = (pid_t)result;
	if (child->orders.pid && child->orders.pid != pid)
		stub_violation("lied about a new stub");
	child->orders.pid = pid;
	return stub_adopt(&child->context, pid, READ_ONCE(parent->mailbox->child_pidfd));
}

static int clone_stub(struct context *parent, struct context *child)
{
	int error = seat_assign(seated(child));
	if (error)
		return error;
	// What the parent has learnt about its neighbours holds for the child.
	seated(child)->mailbox->patience = seated(parent)->mailbox->patience;
	seated(child)->fs_base = seated(parent)->fs_base;
	seated(child)->gs_base = seated(parent)->gs_base;
	return clone_into_seat(seated(parent), seated(child));
}

static void read_event(struct seated_context *stub, struct stop *stop)
{
	struct mailbox *mailbox = stub->mailbox;
	uint32_t event = READ_ONCE(mailbox->message);
	uint64_t value = READ_ONCE(mailbox->value);
	for (size_t i = 0; i < ARRAY_SIZE(stop->syscall.args); i++)
		stop->syscall.args[i] = READ_ONCE(mailbox->args[i]);
	stub->has_frame = event != EVENT_SHORTCUT;

	if (event == EVENT_SYSCALL || event == EVENT_SHORTCUT || event == EVENT_FOREIGN_SYSCALL) {
		stop->kind = event == EVENT_FOREIGN_SYSCALL ? STOP_FOREIGN_SYSCALL : STOP_SYSCALL;
		stop->syscall.number = value;
		riders_take_windows(stub);
		if (event == EVENT_SYSCALL && platform_layout()->shortcut_entry)
			stop->syscall.hot_site = READ_ONCE(mailbox->site);
	} else if (event == EVENT_FAULT && is_fault_signal(value)) {
		stop->kind = STOP_FAULT;
		stop->fault.signal = (int)value;
		stop->fault.code = (int)stop->syscall.args[0];
		stop->fault.address = stop->syscall.args[1];
		stop->fault.trap_number = stop->syscall.args[2];
		stop->fault.error_code = stop->syscall.args[3];
	}
}

static void consider_polling(struct seated_context *stub)
{
	uint64_t now = cpu_ticks();
	uint64_t lead = stub->lead + POLLING_GAP_TICKS;
	stub->lead = min_size(lead - min_size(lead, now - stub->answered_at), LONGEST_LEAD_TICKS);
	if (stub->lead >= LEAD_TO_POLL_TICKS && !patience_is_crowded(&stub->mailbox->patience, now))
		sched_suggest_polling();
}

// False if the stub is dead.
static bool await_stop(struct seated_context *stub, bool has_order)
{
	stub->context.running = true;
	sched_count_running(1);
	bool alive = (!has_order || gate_serve(stub)) && turn_await(stub);
	sched_count_running(-1);
	stub->context.running = false;
	return alive;
}

static void take_stop(struct seated_context *stub, struct stop *stop)
{
	fiber_report_blocking(fiber_self(), &stub->mailbox->blocked);
	read_event(stub, stop);
	consider_polling(stub);
}

static bool run_after(struct context *context, const struct host_call *call, struct stop *stop)
{
	struct seated_context *stub = seated(context);
	if (context->registers_loaded || !context->has_result)
		return false;
	turn_give_last_order(stub, call, (uint64_t)context->result);
	bool alive = await_stop(stub, true);
	if (alive && READ_ONCE(stub->mailbox->message) == EVENT_ORDERS_DONE)
		return false;
	context->has_result = false;
	if (alive)
		take_stop(stub, stop);
	return true;
}

static void run(struct context *context, struct stop *stop)
{
	struct seated_context *stub = seated(context);
	if (!turn_await_birth(stub))
		return;
	if (context->registers_loaded)
		frame_prepare_resume(stub);
	else if (context->has_result)
		gather_near_waker(stub);
	if (context->interrupted || context->dead)
		return;

	// With no result, the stub is told the value that it posted, which leaves its registers as they are.
	uint64_t value = context->has_result ? (uint64_t)context->result : READ_ONCE(stub->mailbox->value);
	turn_give(stub, context->registers_loaded ? COMMAND_RESUME : COMMAND_RETURN, value);
	context->registers_loaded = context->has_result = false;

	if (await_stop(stub, false))
		take_stop(stub, stop);
}

static struct answers *answers(struct context *context)
{
	return &seated(context)->mailbox->answers;
}

static uint64_t scratch(struct context *context)
{
	return seat_address(seated(context)) + offsetof(struct seat, mailbox.window_bytes);
}

static void free_context(struct context *context)
{
	struct seated_context *stub = seated(context);
	gate_withdraw(&stub->orders);
	list_remove(&stub->in_writers);
	seat_leave(stub);
}

const struct backend seccomp_backend = {
	.context_size = sizeof(struct seated_context),
	.space_size = sizeof(struct seated_space),
	.start = start,
	.clone = clone_stub,
	.run = run,
	.load_registers = frame_load_registers,
	.get_fpu = frame_get_fpu,
	.set_fpu = frame_set_fpu,
	.call = turn_order,
	.scratch = scratch,
	.run_after = run_after,
	.answers = answers,
	.content_room = riders_content_room,
	.peek = riders_peek,
	.forget_peeked = riders_forget_windows,
	.write_later = riders_write_later,
	.settle = riders_settle,
	.free_context = free_context,
	.free_space = seats_free,
};
