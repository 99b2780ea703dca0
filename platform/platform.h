// How a workload is run and trapped. A space is a host address space; a context is one thread in it, driven
// by one fiber at a time. The caller keeps the memory map and picks every address. Nothing that comes back
// from a context is trusted. "Sleeps" is as in platform/fiber.h.
#pragma once

#include <sys/types.h>

#include "platform/fiber.h"
#include "platform/x86_64.h"

struct answers;
struct space;
struct context;

enum platform_kind {
	PLATFORM_AUTOMATIC,
	PLATFORM_SECCOMP,
	PLATFORM_PTRACE,
};

// Starts the template stub. Call it with one thread, after Landlock and the crash handlers, before the
// Sentry's seccomp filter and fiber_main. Returns the kind chosen, or a negative errno after logging why.
MUST_CHECK int platform_start(enum platform_kind kind);

// The same in every space. The workload may use [start, end) only; the stub and the vDSO lie outside it.
struct platform_layout {
	uint64_t start, end;
	uint64_t vdso, vdso_size; // 0 if the host has none
	uint64_t vvar, vvar_size;
	// Where code may jump instead of making a syscall, with the address after that instruction in r11; or
	// 0.
	uint64_t shortcut_entry;
};

const struct platform_layout *platform_layout(void);

// ---- Contexts. A space lives as long as it has a context or a reference.

// A context in a new, empty space, with zeroed registers and a clean FPU. Sleeps.
MUST_CHECK int context_create(struct context **out);
// A copy of the stopped `parent`, registers and FPU included, in the same space or in a host fork of it.
// Sleeps.
MUST_CHECK int context_clone(struct context *parent, bool same_space, struct context **out);
// Sleeps.
void context_destroy(struct context *context);

// Borrowed.
struct space *context_space(const struct context *context);
struct space *space_get(struct space *space);
void space_put(struct space *space);

enum stop_kind {
	STOP_SYSCALL,
	STOP_FOREIGN_SYSCALL, // int 0x80 or x32: the numbers mean something else
	STOP_FAULT,
	STOP_INTERRUPT, // may be spurious
	STOP_GONE,      // killed by context_kill or by the host; every later run gives this again
};

struct stop {
	enum stop_kind kind;
	struct {
		uint64_t number;
		uint64_t args[6];
		uint64_t hot_site; // the address after the instruction, once it has trapped often enough;
				   // else 0
	} syscall;
	struct {
		int signal, code;
		uint64_t address, trap_number, error_code;
	} fault;
};

// Runs the workload until it stops. Sleeps.
void context_run(struct context *context, struct stop *stop);
// From any fiber or alarm: makes the current or next context_run return soon. A hostile stub can ignore it.
void context_interrupt(struct context *context);
// From any fiber or alarm: the same for good, and dependable. Unless the stub resists and has to be killed on
// the host, the context stays usable for memory calls.
void context_kill(struct context *context);

// Sets what the syscall returns. Much cheaper than context_registers.
void context_set_result(struct context *context, int64_t result);
// The registers of a stopped context, to read and change until its next run. After a syscall stop, rip is
// past the instruction, and rax is the call's number until a result is set. Sleeps.
struct registers *context_registers(struct context *context);

// FPU state as it lies in a Linux signal frame: XSAVE layout with both magic words, to be 64-byte aligned.
size_t context_fpu_size(struct context *context);
// These sleep. Setting takes untrusted bytes and gives -EINVAL if Linux's sigreturn would refuse them.
void context_get_fpu(struct context *context, void *state);
MUST_CHECK int context_set_fpu(struct context *context, const void *state);
void context_reset_fpu(struct context *context);

// ---- Changing a space, through one of its stopped contexts.

enum memory_change_kind {
	MEMORY_MAP, // always at `address`, replacing what is there
	MEMORY_UNMAP,
	MEMORY_PROTECT,
	MEMORY_REMAP,  // in place if new_address equals address, else moved there
	MEMORY_ADVISE, // DONTNEED, FREE, REMOVE, DONTFORK, DOFORK, WIPEONFORK, KEEPONFORK, HUGEPAGE,
		       // NOHUGEPAGE, POPULATE_READ, POPULATE_WRITE
	MEMORY_SYNC, // msync(MS_SYNC)
};

struct memory_change {
	enum memory_change_kind kind;
	uint64_t address, length;
	int protection; // map, protect: PROT_READ, PROT_WRITE, PROT_EXEC
	int flags;      // map: MAP_SHARED or MAP_PRIVATE, MAP_ANONYMOUS, MAP_NORESERVE, MAP_POPULATE;
			// remap: MREMAP_DONTUNMAP; advise: the advice
	int fd;         // map: a host descriptor that stays open for the length of the call
	uint64_t offset;
	uint64_t new_address, new_length;
};

// Applies the changes in order and stops at the first failure, whose errno it returns; `done`, if given,
// counts those that took effect. One batch is much cheaper than its parts. Sleeps.
MUST_CHECK int context_change_memory(struct context *context, const struct memory_change *changes,
				     size_t count, size_t *done);
// Makes the change and, if that works, goes on as context_run, for less than the two would cost. False if it
// has done neither. No other context may use the space meanwhile. Sleeps.
bool context_run_after_change(struct context *context, const struct memory_change *change, struct stop *stop);
// mincore: one byte for each page. Sleeps.
MUST_CHECK int context_resident_pages(struct context *context, uint64_t address, size_t pages, uint8_t *out);
// An atomic compare-and-swap of an aligned word; `found` gets what was there. 0 or -EFAULT. Sleeps.
MUST_CHECK int context_swap_word(struct context *context, uint64_t address, uint32_t expected,
				 uint32_t desired, uint32_t *found);

// ---- Copying. Each honours page protection, returns how many bytes it copied before a fault, and never
// sleeps.

size_t space_read(struct space *space, uint64_t address, void *data, size_t size);
size_t space_write(struct space *space, uint64_t address, const void *data, size_t size);

// Like space_read, but served from bytes that came with the syscall where possible: they are as old as the
// stop.
size_t context_read(struct context *context, uint64_t address, void *data, size_t size);
// Only what came with the syscall, which costs no host call: for strings, whose length is not known.
size_t context_peek(struct context *context, uint64_t address, void *data, size_t size);
// Somebody may have changed the call's memory on purpose since it was made.
void context_forget_peeked(struct context *context);
// Like space_write, for a range that the caller knows to be private, present and writable. The bytes may
// ride back with the result: other contexts may see them only once this one runs again.
size_t context_write_later(struct context *context, uint64_t address, const void *data, size_t size);

// ---- Calls that a stub answers by itself (platform/answers.h).

// NULL on a platform that has none. They start closed.
struct answers *context_answers(struct context *context);

// On a platform that has them: where MAX_LENT_CONTENT bytes of a file can wait for the stub, or NULL. A later
// write to the workload's memory may take the room back, and then clears `content_size`.
void *context_content_room(struct context *context);

struct epochs {
	uint64_t any, settled;
};

struct epochs platform_epochs(void);
// Ends the term of every stub's own answers, and for a settled path that of the bulletin's too. Call it when
// a path or a file's status may have changed.
void platform_next_epoch(bool is_settled);

// An answer for the bulletin (platform/bulletin.h).
struct announcement {
	uint64_t question, audience;
	uint64_t settled_epoch, until;
	int error;
	const void *status; // if the call succeeded and gives one
};

// Only on a platform that has answers.
void platform_announce(const struct announcement *announcement);
// A reading of the time-stamp counter that comes no later than this from now.
uint64_t platform_ticks_after(nanos duration);

// ---- What a context has used.

struct usage {
	nanos user, system;
	uint64_t resident_bytes, peak_resident_bytes, minor_faults, major_faults; // only with `detail`
};

// The Sentry may not name a host process, so a process outside it measures the stubs. The meter may sleep.
typedef int usage_meter(pid_t stub, bool detail, struct usage *out);
void platform_set_usage_meter(usage_meter *meter);
// Since the context was made; from any fiber. If the context is destroyed meanwhile, that is safe. Sleeps.
void context_usage(struct context *context, bool detail, struct usage *out);
// All but `resident_bytes`, by the stub's own account, which is much cheaper. For the context's fiber.
// Sleeps.
void context_own_usage(struct context *context, struct usage *out);
