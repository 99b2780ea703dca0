// The gate: a stub's host call waits on the one seccomp listener, and goes on only if its registers equal an
// order given to that stub. No ordered call takes its arguments from memory, so what is checked is what runs.
//
// No thread is set aside for the listener, since each notification would wake it on some other CPU. The fiber
// that gave an order answers; a watch is armed only when that is slow, and when the gate has been quiet a
// while.
#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/host.h"
#include "platform/seccomp/seccomp.h"

// Linux 6.6: a notification and its answer wake the other side on the same CPU.
#define NOTIF_SET_FLAGS _IOW('!', 4, uint64_t)
#define NOTIF_SYNC_WAKE_UP 1UL

#define QUIET_TIME (100 * MILLISECOND)
#define ATTEND_TICKS (300 * TICKS_PER_MICROSECOND)
#define POLL_STEP (100 * MICROSECOND)

static int listener = -1;
static bool wakes_here;
static struct list standing;
static struct host_watch watch;
static struct alarm quiet;
static unsigned watch_users;

void gate_open(int fd)
{
	listener = fd;
	wakes_here = ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP) == 0;
}

bool gate_moves_stubs(void)
{
	return wakes_here;
}

void gate_post(struct orders *orders)
{
	list_append(&standing, &orders->link);
}

void gate_withdraw(struct orders *orders)
{
	list_remove(&orders->link);
}

static bool matches(const struct host_call *call, const struct seccomp_data *data)
{
	return call->number == (uint64_t)data->nr && memcmp(call->args, data->args, sizeof call->args) == 0;
}

// A signal restarts a waiting call, so the last one passed may come again. Repeating a change to memory does
// no harm; a second clone would, so that fails instead.
static bool judge(struct orders *orders, const struct seccomp_notif *request,
		  struct seccomp_notif_resp *answer)
{
	if (orders->pid && orders->pid != (pid_t)request->pid)
		return false;
	*answer = (struct seccomp_notif_resp){.id = request->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
	if (orders->passed < orders->count && matches(&orders->calls[orders->passed], &request->data)) {
		orders->pid = (pid_t)request->pid;
		orders->passed++;
		return true;
	}
	if (!orders->passed || !matches(&orders->calls[orders->passed - 1], &request->data))
		return false;
	if (request->data.nr == SYS_clone) {
		*answer = (struct seccomp_notif_resp){.id = request->id, .error = -EAGAIN};
		orders->clone_restarted = true;
	}
	return true;
}

static void send_answer(struct seccomp_notif_resp *answer)
{
	while (host_result(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, answer)) == -EINTR)
		continue;
}

// An answer wakes the stub on the CPU that sends it, so it is left to the stub's own fiber if that is at
// hand.
static bool answer_or_leave(const struct seccomp_notif *request)
{
	list_for_each(orders, &standing, struct orders, link) {
		struct seccomp_notif_resp answer;
		if (!judge(orders, request, &answer))
			continue;
		orders->answer = answer;
		orders->has_answer = orders->is_attended;
		if (!orders->is_attended)
			send_answer(&answer);
		else
			context_stir(&container_of(orders, struct seated_context, orders)->context);
		return true;
	}
	return false;
}

// False if no call waits. Holding the kernel lock keeps other threads from taking the notification between
// the poll and the receive, which would then block.
static bool receive(void)
{
	struct pollfd ready = {listener, POLLIN, 0};
	// A signal, such as that of a freeze, shows as POLLERR while the listener's lock is taken.
	if (host_result(poll(&ready, 1, 0)) == -EINTR || ready.revents & POLLERR)
		return true;
	if (!(ready.revents & POLLIN))
		return false;
	struct seccomp_notif request = {0};
	// This fails if the caller was interrupted or has died.
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0 && !answer_or_leave(&request) &&
	    ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request.id) == 0)
		stub_violation("made a host call that was not ordered");
	return true;
}

static void answer_all(struct host_watch *unused, uint32_t events)
{
	while (receive())
		continue;
}

static void start_watching(struct alarm *unused)
{
	watch.ready = answer_all;
	if (!watch.generation && host_watch_start(&watch, listener, EPOLLIN))
		alarm_set(&quiet, deadline_after(MILLISECOND));
}

static void stop_watching(void)
{
	quiet.ring = start_watching;
	if (watch_users || (quiet.armed && !watch.generation))
		return;
	host_watch_stop(&watch);
	alarm_set(&quiet, deadline_after(QUIET_TIME));
}

static bool is_expected(const struct orders *orders)
{
	return orders->passed < orders->count || orders->has_answer;
}

static bool let_through(struct orders *orders)
{
	while (!orders->has_answer && orders->passed < orders->count && receive())
		continue;
	if (!orders->has_answer)
		return false;
	struct seccomp_notif_resp answer = orders->answer;
	orders->has_answer = false;
	host_wake_begin();
	send_answer(&answer);
	host_call_end();
	return true;
}

// Sleeps until the stub's call has come, and then until this fiber is back on its present CPU.
static void await_call(struct seated_context *stub)
{
	int cpu = fiber_cpu();
	watch_users++;
	start_watching(NULL);
	while (!stub->orders.has_answer && !turn_is_ours(stub) && !stub->context.dead)
		context_wait(&stub->context);
	watch_users--;
	fiber_go_to_cpu(cpu);
}

// Answers from this fiber for as long as the stub keeps up.
static void attend(struct seated_context *stub)
{
	struct mailbox *mailbox = stub->mailbox;
	struct orders *orders = &stub->orders;
	// The stub knows whether yielding is safe on its CPU. If it lies, it only slows itself.
	bool may_yield = patience_allows(&mailbox->patience, cpu_ticks());
	orders->is_attended = true;
	if (orders->draws_here)
		await_call(stub);
	atomic_store(&mailbox->watched, may_yield);
	// A stub that was just given its orders has yet to run.
	bool may_be_waiting = !stub->born || orders->draws_here;
	for (uint64_t progress_at = cpu_ticks(); !turn_is_ours(stub) && !stub->context.dead;
	     may_be_waiting = true) {
		if (may_be_waiting && let_through(orders))
			progress_at = cpu_ticks();
		if (turn_is_ours(stub) || cpu_ticks() - progress_at > ATTEND_TICKS ||
		    (!is_expected(orders) && (orders->are_last || !may_yield)))
			break;
		if (may_yield) {
			// The stub may be on a virtual CPU that runs only once this one is seen to wait.
			cpu_relax();
			fiber_offer_cpu();
		} else if (!orders->has_answer) {
			host_call_begin();
			ppoll(&(struct pollfd){listener, POLLIN, 0}, 1, &(struct timespec){0, POLL_STEP},
			      NULL);
			host_call_end();
		}
	}
	orders->is_attended = false;
	if (orders->has_answer)
		send_answer(&orders->answer);
	orders->has_answer = false;
	atomic_store(&mailbox->watched, 0);
}

// Before Linux 5.19, an interrupt can restart a call that has been let through.
static bool may_call(const struct seated_context *stub)
{
	return stub->orders.passed < stub->orders.count || (stub->orders.count && stub->context.interrupted);
}

bool gate_serve(struct seated_context *stub)
{
	if (stub->orders.count) {
		stop_watching();
		attend(stub);
	}
	bool is_watched = false;
	while (!turn_is_ours(stub) && !stub->context.dead) {
		if (!is_watched && may_call(stub)) {
			is_watched = true;
			watch_users++;
			start_watching(NULL);
		}
		context_wait(&stub->context);
	}
	watch_users -= is_watched;
	// A killed stub's last notification may still be on its way, so its orders stand until it is reaped.
	if (stub->context.dead)
		return false;
	gate_withdraw(&stub->orders);
	return true;
}
