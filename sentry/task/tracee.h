// What a tracer and its tracee share. The tracee copies its registers here as it stops and takes them back as
// it resumes, so reading and changing them never sleeps. Private to sentry/task.
#pragma once

#include <sys/user.h>

#include "sentry/task/task.h"

// The request numbers and options.
#include <linux/ptrace.h>

enum resume_mode {
	RESUME_FREELY,
	RESUME_TO_SYSCALL,
	RESUME_ONE_STEP,
};

struct tracee {
	struct list_node link; // among the tracees of the tracer's process
	struct task *task;     // owned
	struct task *tracer;   // NULL once detached, until the stopped task has woken
	unsigned options;
	bool seized;
	bool interrupt_wanted;
	bool exited;
	pid_t id_before_exec; // 0 unless an exec is yet to be reported
	enum resume_mode mode;
	int unreported; // a wait status, or 0; that of an exit may be 0 too

	// Of the current stop.
	bool in_use; // from before the registers are copied until they are back
	bool stopped, listening;
	unsigned borrowers; // of its context, to change its memory; it cannot resume meanwhile
	bool has_info;
	siginfo_t info;
	int resume_signal;
	uint64_t message;
	int syscall_stage; // PTRACE_SYSCALL_INFO_*
	struct user_regs_struct registers;
	bool fpu_changed;
	size_t fpu_size;
	void *fpu;
};

MUST_CHECK int tracee_attach(struct task *task, struct task *tracer, unsigned options, bool seized);
// The stop that a new tracee starts with.
void tracee_request_first_stop(struct task *task);
void tracee_interrupt(struct tracee *tracee);
void tracee_resume(struct tracee *tracee, enum resume_mode mode, int signal);
