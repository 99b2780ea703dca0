// The life of contexts and spaces, on either backend.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/pidfd.h"
#include "platform/host/backend.h"
#include "platform/sched/sched.h"
#include "platform/stub/mailbox.h"

enum {
	MAX_SPARE_THREADS = 4
};

// How long a stub has to stop by itself before it is killed on the host.
#define GRACE (2 * SECOND)

const struct backend *backend;

static struct context *template;

struct space *space_get(struct space *space)
{
	ref_get(&space->ref);
	return space;
}

void space_put(struct space *space)
{
	if (!ref_put(&space->ref))
		return;
	if (backend->free_space)
		backend->free_space(space);
	mem_free(space);
}

struct space *context_space(const struct context *context)
{
	return context->space;
}

static void grace_over(struct alarm *alarm)
{
	stub_kill(container_of(alarm, struct context, grace));
}

// With a NULL space, in a new one.
static struct context *context_new(struct space *space)
{
	SCOPED_MEM struct context *context = mem_alloc(backend->context_size);
	if (!context)
		return NULL;
	context->space = space ? space_get(space) : mem_alloc(backend->space_size);
	if (!context->space)
		return NULL;
	if (!space)
		context->space->ref = REF_ONE;
	context->space->contexts++;
	context->ref = REF_ONE;
	context->pidfd = -1;
	context->grace.ring = grace_over;
	return TAKE(context);
}

void context_put(struct context *context)
{
	if (!ref_put(&context->ref))
		return;
	if (backend->free_context)
		backend->free_context(context);
	host_close(&context->pidfd);
	space_put(context->space);
	mem_free(context);
}

static struct context *take_spare(struct space *space)
{
	for (struct context *spare; (spare = list_first(&space->spares, struct context, in_spares));) {
		list_remove(&spare->in_spares);
		space->spare_count--;
		if (!spare->dead)
			return spare;
		context_put(spare);
	}
	return NULL;
}

void context_destroy(struct context *context)
{
	struct space *space = context->space;
	ASSERT(!context->waiter);
	alarm_cancel(&context->grace);
	space->contexts--;
	if (space->contexts && backend->settle)
		backend->settle(space, 0, GUEST_ADDRESS_END);
	// A thread or a vfork child leaves its stub for the next one.
	if (space->contexts && !context->dead && context->pidfd >= 0 &&
	    space->spare_count < MAX_SPARE_THREADS) {
		list_prepend(&space->spares, &context->in_spares);
		space->spare_count++;
		return;
	}
	stub_dismiss(context);
	for (struct context *spare; !space->contexts && (spare = take_spare(space));) {
		stub_dismiss(spare);
		context_put(spare);
	}
	context_put(context);
}

static int clone_stub(struct context *parent, bool same_space, struct context **out)
{
	struct context *child = same_space ? take_spare(parent->space) : NULL;
	if (child) {
		child->space->contexts++;
		child->doomed = child->interrupted = false;
		child->usage_at_birth = child->usage;
		// One that ended in a shortcut must come to a full stop, or it would miss an interrupt as it
		// resumes.
		context_registers(child);
	} else {
		child = context_new(same_space ? parent->space : NULL);
		if (!child)
			return -ENOMEM;
		fiber_mutex_lock(&stub_clone_mutex);
		int error = backend->clone(parent, child);
		fiber_mutex_unlock(&stub_clone_mutex);
		if (error) {
			context_destroy(child);
			return error == -ENOMEM ? error : -EAGAIN;
		}
	}
	child->registers_loaded = true;
	*out = child;
	return 0;
}

int context_clone(struct context *parent, bool same_space, struct context **out)
{
	_Alignas(64) char fpu[MAX_FPU_SIZE];
	context_get_fpu(parent, fpu);
	// A spare thread starts without the parent's stub having run.
	if (backend->settle)
		backend->settle(parent->space, 0, GUEST_ADDRESS_END);
	int error = clone_stub(parent, same_space, out);
	if (error)
		return error;
	(*out)->registers = parent->registers;
	backend->set_fpu(*out, fpu);
	return 0;
}

// Watches and orders need fibers, so the template is finished on first use.
static int finish_template(void)
{
	static struct fiber_mutex mutex;
	static int outcome = 1;
	fiber_mutex_lock(&mutex);
	if (outcome > 0) {
		outcome = stub_adopt(template, template->pid, template->pidfd);
		if (!outcome)
			outcome = template_empty(template);
	}
	fiber_mutex_unlock(&mutex);
	return outcome;
}

int context_create(struct context **out)
{
	int error = finish_template();
	if (!error)
		error = clone_stub(template, false, out);
	if (!error)
		context_reset_fpu(*out);
	return error;
}

void context_wait(struct context *context)
{
	if (context->doomed && !context->grace.armed)
		alarm_set(&context->grace, deadline_after(GRACE));
	context->waiter = fiber_self();
	fiber_park();
	context->waiter = NULL;
}

void context_stir(struct context *context)
{
	if (context->waiter)
		fiber_unpark(context->waiter);
}

bool context_run_after(struct context *context, const struct host_call *call, struct stop *stop)
{
	stop->kind = STOP_INTERRUPT;
	stop->syscall.hot_site = 0;
	bool may_run = !context->interrupted && !context->doomed && !context->dead;
	if (call && !(may_run && backend->run_after && backend->run_after(context, call, stop)))
		return false;
	if (!call && may_run)
		backend->run(context, stop);
	context->interrupted = false;
	alarm_cancel(&context->grace);
	if (context->doomed || context->dead)
		stop->kind = STOP_GONE;
	return true;
}

void context_run(struct context *context, struct stop *stop)
{
	context_run_after(context, NULL, stop);
}

void context_interrupt(struct context *context)
{
	if (context->running && !context->interrupted)
		stub_signal(context, STUB_INTERRUPT_SIGNAL);
	context->interrupted = true;
	context_stir(context);
}

void context_kill(struct context *context)
{
	context->doomed = true;
	context_interrupt(context);
}

void context_set_result(struct context *context, int64_t result)
{
	context->registers.rax = (uint64_t)result;
	context->result = result;
	context->has_result = true;
}

struct registers *context_registers(struct context *context)
{
	if (!context->registers_loaded) {
		backend->load_registers(context);
		context->registers_loaded = true;
		if (context->has_result)
			context->registers.rax = (uint64_t)context->result;
	}
	return &context->registers;
}

size_t context_fpu_size(struct context *context)
{
	return fpu_size();
}

void context_get_fpu(struct context *context, void *state)
{
	context_registers(context);
	backend->get_fpu(context, state);
}

int context_set_fpu(struct context *context, const void *state)
{
	_Alignas(64) char checked[MAX_FPU_SIZE];
	int error = fpu_check(memcpy(checked, state, fpu_size()));
	if (error)
		return error;
	context_registers(context);
	backend->set_fpu(context, checked);
	return 0;
}

void context_reset_fpu(struct context *context)
{
	_Alignas(64) char initial[MAX_FPU_SIZE];
	fpu_initial(initial);
	context_registers(context);
	backend->set_fpu(context, initial);
}

// A shared descriptor table waits for the host's RCU each time it doubles, so it is grown before it is
// shared.
static void grow_descriptor_table(void)
{
	SCOPED_FD int high = fcntl(doorbells_descriptor(), F_DUPFD_CLOEXEC, 4095);
	if (high < 0)
		high = fcntl(doorbells_descriptor(), F_DUPFD_CLOEXEC, 1023);
}

static int check_memory_access(pid_t pid)
{
	char byte;
	struct iovec local = {&byte, 1}, remote = {(void *)stub_area_address(), 1};
	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == 1 ? 0 : host_error();
}

static int start_backend(const struct backend *choice)
{
	backend = choice;
	template = context_new(NULL);
	if (!template)
		return -ENOMEM;
	int error = backend->start(template);
	if (!error)
		error = check_memory_access(template->pid);
	if (!error)
		return 0;
	if (template->pidfd >= 0) {
		stub_kill(template);
		waitid(P_PIDFD, (id_t) template->pidfd, &(siginfo_t){0}, WEXITED);
	}
	context_put(TAKE(template));
	return error;
}

static const char *remedy_for(int error)
{
	switch (error) {
	case -EPERM:
		return "; kernel.yama.ptrace_scope must be 0 or 1, and no outer sandbox may forbid it";
	case -EBUSY:
		return "; an outer sandbox holds the seccomp listener, so try --platform ptrace";
	case -EFBIG:
		return "; the hard limit on file size (ulimit -Hf) must be 1 GiB or more";
	case -ENOMEM:
		return "; a hard limit on address space (ulimit -Hv) must be 4 GiB or more";
	case -EAGAIN:
		return "; the user has reached the limit on processes (ulimit -u)";
	default:
		return "";
	}
}

int platform_start(enum platform_kind kind)
{
	int error = fpu_learn();
	if (!error)
		error = layout_choose();
	if (!error && doorbells_descriptor() < 0)
		error = doorbells_descriptor();
	if (error) {
		log_error("cannot lay out an address space on this host: %s%s", strerror(-error),
			  remedy_for(error));
		return error;
	}
	grow_descriptor_table();

	int seccomp_error = 0;
	if (kind != PLATFORM_PTRACE) {
		error = seccomp_error = start_backend(&seccomp_backend);
		if (!error) {
			layout_offer_shortcuts();
			return PLATFORM_SECCOMP;
		}
	}
	if (kind != PLATFORM_SECCOMP)
		error = start_backend(&ptrace_backend);
	if (error) {
		log_error("cannot trap syscalls on this host: %s%s", strerror(-error), remedy_for(error));
		return error;
	}
	if (seccomp_error)
		log_notice("using the slower ptrace platform, as seccomp cannot be had here (%s)",
			   strerror(-seccomp_error));
	return PLATFORM_PTRACE;
}
