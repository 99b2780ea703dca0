#include "sentry/task/clone.h"

#include <errno.h>
#include <string.h>

#include "sentry/mm/mm.h"
#include "sentry/task/cpu.h"
#include "sentry/task/exit.h"
#include "sentry/task/loop.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/registry.h"
#include "sentry/task/scheduling.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/syscall_filter.h"
#include "sentry/task/trace.h"
#include "sentry/time/timers.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

#define NAMESPACE_FLAGS \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
	 CLONE_NEWNET | CLONE_NEWTIME)

// As on a kernel built without namespaces, which still asks for privilege first.
static int refuse_namespaces(const struct task *task, uint64_t flags)
{
	return flags & CLONE_NEWUSER || task_capable(task, CAP_SYS_ADMIN) ? -EINVAL : -EPERM;
}

static int check_request(const struct task *parent, const struct clone_request *request)
{
	uint64_t flags = request->flags;
	if ((flags & CLONE_THREAD && !(flags & CLONE_SIGHAND)) ||
	    (flags & CLONE_SIGHAND && !(flags & CLONE_VM)) ||
	    (flags & CLONE_SIGHAND && flags & CLONE_CLEAR_SIGHAND) ||
	    (flags & CLONE_FS && flags & CLONE_NEWNS) ||
	    (flags & CLONE_PARENT && parent->process->pid == 1) ||
	    (flags & CLONE_PIDFD && flags & (CLONE_THREAD | CLONE_DETACHED)))
		return -EINVAL;
	if (flags & NAMESPACE_FLAGS)
		return refuse_namespaces(parent, flags);
	return flags & CLONE_SETTLS && request->thread_pointer >= GUEST_ADDRESS_END ? -EPERM : 0;
}

static size_t count_tasks_of(uid_t uid)
{
	size_t count = 0;
	for (struct process *process = process_next(NULL); process; process = process_next(process)) {
		if (process->leader->credentials->uid == uid)
			count += max_size(process->live_threads, 1);
	}
	return count;
}

static bool has_room(const struct task *parent)
{
	uint64_t limit = task_limit(parent, RLIMIT_NPROC);
	uid_t uid = parent->credentials->uid;
	if (!registry_has_room())
		return false;
	return task_statistics()->tasks < limit || uid == 0 || task_capable(parent, CAP_SYS_RESOURCE) ||
	       task_capable(parent, CAP_SYS_ADMIN) || count_tasks_of(uid) < limit;
}

static int inherit_process(struct process *child, const struct process *parent,
			   const struct clone_request *request)
{
	uint64_t flags = request->flags;
	struct signal_handlers *handlers = parent->signals.handlers;
	child->signals.handlers =
		flags & CLONE_SIGHAND ? signal_handlers_get(handlers) : signal_handlers_copy(handlers);
	if (!child->signals.handlers)
		return -ENOMEM;
	if (flags & CLONE_SIGHAND)
		answers_recall_actions(parent);
	if (flags & CLONE_CLEAR_SIGHAND)
		signal_handlers_reset(child->signals.handlers);
	memcpy(child->limits, parent->limits, sizeof child->limits);
	child->exit_signal = flags & CLONE_PARENT ? parent->exit_signal : request->exit_signal;
	child->oom_score_adjustment = parent->oom_score_adjustment;
	child->dumpable = parent->dumpable;
	child->huge_pages_disabled = parent->huge_pages_disabled;
	child->membarriers = parent->membarriers;
	return 0;
}

static int inherit_task(struct task *child, struct task *parent, const struct clone_request *request)
{
	uint64_t flags = request->flags;
	task_set_name(child, parent->name);
	child->scheduling = scheduling_for_child(&parent->scheduling);
	child->personality = parent->personality;
	child->signals.blocked = parent->signals.blocked;
	bool runs_beside_parent = (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;
	child->signals.stack = runs_beside_parent ? SIGNAL_STACK_NONE : parent->signals.stack;
	if (flags & CLONE_CHILD_CLEARTID)
		child->clear_child_tid = request->child_tid;

	child->files = flags & CLONE_FILES ? fd_table_get(parent->files) : fd_table_copy(parent->files);
	child->fs = flags & CLONE_FS ? fs_context_get(parent->fs) : fs_context_copy(parent->fs);
	if (!child->files || !child->fs)
		return -ENOMEM;
	return flags & CLONE_SYSVSEM ? ipc_task_share(&parent->ipc, &child->ipc) : 0;
}

static int inherit_context(struct task *child, struct task *parent, const struct clone_request *request)
{
	int error = mm_clone(parent, request->flags & CLONE_VM, &child->mm, &child->context);
	if (error)
		return error;
	context_set_result(child->context, 0);
	if (request->stack)
		cpu_set_stack_pointer(context_registers(child->context), request->stack);
	if (request->flags & CLONE_SETTLS)
		cpu_set_thread_pointer(context_registers(child->context), request->thread_pointer);
	return 0;
}

// Everything that sleeps, while nobody else knows of the child.
static int build(struct task *child, struct task *parent, const struct clone_request *request)
{
	unsigned broadcasts = parent->process->signals.broadcasts;
	bool is_thread = request->flags & CLONE_THREAD;
	int error = is_thread ? 0 : inherit_process(child->process, parent->process, request);
	if (!error)
		error = inherit_task(child, parent, request);
	if (!error)
		error = inherit_context(child, parent, request);
	if (error)
		return error;
	// The child would miss a Ctrl-C that came meanwhile, so let the signal come first.
	if (task_is_killed(parent) || (!is_thread && parent->process->signals.broadcasts != broadcasts))
		return -ERESTARTNOINTR;
	return has_room(parent) ? 0 : -EAGAIN;
}

// Gives the descriptor.
static int hand_out_pidfd(struct task *parent, struct process *child, struct uaddr to)
{
	int fd = pidfd_install(parent, child, 0);
	if (fd >= 0 && copy_to_user(parent, to, &fd, sizeof fd) < 0) {
		fd_close(parent, fd);
		return -EFAULT;
	}
	return fd;
}

static int start(struct task *child, struct task *parent, const struct clone_request *request)
{
	int pidfd = -1;
	if (request->flags & CLONE_PIDFD &&
	    (pidfd = hand_out_pidfd(parent, child->process, request->pidfd)) < 0)
		return pidfd;
	child->fiber = fiber_start(task_loop, child);
	if (child->fiber) {
		task_get(child);
		return 0;
	}
	if (pidfd >= 0)
		fd_close(parent, pidfd);
	return -ENOMEM;
}

// As on Linux, a bad address for an id does not fail the call.
static void store_id(struct task *task, struct uaddr to, pid_t id, bool others_may_look)
{
	int ignored = (others_may_look ? copy_to_user_now : copy_to_user)(task, to, &id, sizeof id);
	(void)ignored;
}

static void publish(struct task *child, struct task *parent, const struct clone_request *request)
{
	struct process *process = parent->process;
	bool is_sibling = request->flags & CLONE_PARENT;
	task_register(child, is_sibling ? process->parent : process, process->group);
	if (child->process != process) {
		child->process->parent_tid = is_sibling ? process->parent_tid : parent->tid;
		timers_follow_cpu_limit(child->process);
	}
	if (request->flags & CLONE_VFORK) {
		parent->vfork_child = child;
		child->vfork_parent = parent;
	}
	// Only now, as another thread may have added a filter to the whole process meanwhile.
	child->no_new_privileges = parent->no_new_privileges;
	child->filter = syscall_filter_get(parent->filter);
	signal_recheck(child);
	if (request->flags & CLONE_PARENT_SETTID)
		store_id(parent, request->parent_tid, child->tid, true);
	if (request->flags & CLONE_CHILD_SETTID)
		store_id(child, request->child_tid, child->tid, request->flags & CLONE_VM);
}

static void await_vfork_child(struct task *parent, struct task *child, pid_t id)
{
	parent->state = TASK_SLEEPING;
	while (parent->vfork_child && !task_is_killed(parent))
		fiber_sleep(NEVER);
	parent->state = TASK_RUNNING;
	parent->vfork_child = child->vfork_parent = NULL;
	if (parent->tracee && !task_is_killed(parent))
		trace_vfork_done(parent, id);
}

long task_clone(struct task *parent, const struct clone_request *request)
{
	int error = check_request(parent, request);
	if (error)
		return error;
	if (!has_room(parent))
		return -EAGAIN;
	if (signal_pending(parent))
		return -ERESTARTNOINTR;

	SCOPED_TASK struct task *child =
		task_create(request->flags & CLONE_THREAD ? parent->process : NULL, parent->credentials);
	if (!child)
		return -ENOMEM;
	error = build(child, parent, request);
	if (!error)
		error = start(child, parent, request);
	if (error) {
		task_drop_resources(child);
		return error;
	}
	publish(child, parent, request);
	pid_t id = child->tid;
	if (parent->tracee)
		trace_clone(parent, child, request);
	if (request->flags & CLONE_VFORK)
		await_vfork_child(parent, child, id);
	return id;
}

static int unshare_folders(struct task *task)
{
	struct fs_context *shared = task->fs, *own = fs_context_copy(shared);
	if (!own)
		return -ENOMEM;
	task->fs = own;
	fs_context_put(shared);
	return 0;
}

int task_unshare(struct task *task, uint64_t flags)
{
	const uint64_t only_if_unshared = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
	if (flags & ~(only_if_unshared | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | NAMESPACE_FLAGS))
		return -EINVAL;
	if ((flags & only_if_unshared && task->process->live_threads > 1) ||
	    (flags & (CLONE_SIGHAND | CLONE_VM) && task->process->signals.handlers->ref.count > 1) ||
	    (flags & CLONE_VM && task->mm->ref.count > 1))
		return -EINVAL;
	if (flags & NAMESPACE_FLAGS)
		return refuse_namespaces(task, flags);

	int error = flags & CLONE_FS ? unshare_folders(task) : 0;
	if (!error && flags & CLONE_FILES)
		error = fd_table_unshare(task);
	if (!error && flags & CLONE_SYSVSEM)
		ipc_task_exit(&task->ipc, task->process->pid);
	return error;
}
