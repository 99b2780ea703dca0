// Stubs as host processes: adopting, signalling and reaping them. A pid cannot be reused before we
// reap it, and signals go by pidfd.
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "base/pidfd.h"
#include "platform/host/backend.h"
#include "platform/sched/sched.h"

enum {
	// A new pidfd takes the lowest free number, so it never lies far above the open ones.
	WIDEST_DESCRIPTOR_GAP = 4096,
};

struct fiber_mutex stub_clone_mutex;

static struct hash_table stubs;

void stub_violation(const char *what)
{
	give_up("the workload %s; ending the sandbox", what);
}

struct host_call stub_clone_call(bool same_space, uint64_t stack, uint64_t pidfd_address)
{
	uint64_t flags = CLONE_FILES | CLONE_FS | CLONE_PARENT | CLONE_PIDFD | SIGCHLD;
	return (struct host_call){SYS_clone, {flags | (same_space ? CLONE_VM : 0), stack, pidfd_address}};
}

struct context *stub_by_pid(pid_t pid)
{
	hash_for_each_match(context, &stubs, hash_u64((uint64_t)pid), struct context, by_pid) {
		if (context->pid == pid)
			return context;
	}
	return NULL;
}

static void mark_dead(struct context *context)
{
	context->dead = true;
	alarm_cancel(&context->grace);
	list_remove(&context->in_space);
	context_stir(context);
}

static void reap(struct host_watch *watch, uint32_t events)
{
	struct context *context = container_of(watch, struct context, exit_watch);
	siginfo_t info = {0};
	struct rusage used = {0};
	if (syscall(SYS_waitid, P_PIDFD, context->pidfd, &info, WEXITED | WNOHANG, &used) == 0 &&
	    !info.si_pid)
		return;
	if (info.si_code != CLD_EXITED && info.si_status == SIGSYS)
		stub_violation("made a forbidden host call");
	context->usage = usage_from_host(&used);
	context->reaped = true;
	mark_dead(context);
	doorbells_mend();
	host_watch_stop(watch);
	hash_remove(&stubs, &context->by_pid);
	context_put(context);
}

static long probe_child(idtype_t kind, int id)
{
	siginfo_t info;
	return host_result(waitid(kind, (id_t)id, &info, WEXITED | WNOHANG | WNOWAIT));
}

int stub_adopt(struct context *context, pid_t pid, int pidfd)
{
	// Every other child is known by pid and has its pidfd watched, so what passes here is the new one.
	if (pid <= 0 || pidfd < 0 || stub_by_pid(pid) || probe_child(P_PID, pid) ||
	    probe_child(P_PIDFD, pidfd))
		stub_violation("lied about a new stub");
	context->pid = pid;
	context->pidfd = pidfd;
	context->exit_watch.ready = reap;
	int error = host_watch_start(&context->exit_watch, pidfd, EPOLLIN);
	if (error == -EEXIST)
		stub_violation("lied about a new stub");
	if (error) {
		stub_kill(context);
		waitid(P_PIDFD, (id_t)pidfd, &(siginfo_t){0}, WEXITED);
		host_close(&context->pidfd);
		return error;
	}
	ref_get(&context->ref);
	hash_insert(&stubs, &context->by_pid, hash_u64((uint64_t)pid));
	list_append(&context->space->stubs, &context->in_space);
	return 0;
}

void stubs_check_for_strays(void)
{
	size_t found = 0;
	for (int fd = 0, last = 0; fd - last < WIDEST_DESCRIPTOR_GAP || found < stubs.count; fd++) {
		if (probe_child(P_PIDFD, fd) == 0) {
			found++;
			last = fd;
		}
	}
	if (found > stubs.count)
		stub_violation("hid a new stub");
}

void stub_signal(struct context *context, int signal)
{
	if (!context->dead && context->pidfd >= 0)
		syscall(SYS_pidfd_send_signal, context->pidfd, signal, NULL, 0);
}

void stub_kill(struct context *context)
{
	stub_signal(context, SIGKILL);
	mark_dead(context);
}

void stub_dismiss(struct context *context)
{
	bool alive = !context->dead && context->pidfd >= 0;
	mark_dead(context);
	if (!alive)
		return;
	host_call_begin();
	syscall(SYS_pidfd_send_signal, context->pidfd, SIGKILL, NULL, 0);
	host_call_end();
}
