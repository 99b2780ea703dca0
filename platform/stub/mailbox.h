// The memory through which one stub thread and the Sentry take turns. The workload can write all of it at any
// time, so the Sentry reads each field once, checks it, and keeps nothing of its own here.
#pragma once

#include <stddef.h>
#include <sys/ucontext.h>

#include "platform/bulletin.h"
#include "platform/sched/doorbell.h"
#include "platform/sched/patience.h"
#include "platform/stub/abi.h"

#define STUB_INTERRUPT_SIGNAL SIGUSR1

enum {
	MAILBOX_ORDERS = 24,
	MAILBOX_WINDOWS = 2,
	MAILBOX_WINDOW_BYTES = 8192,
	MAILBOX_WRITE_BYTES = 12288,
	MAILBOX_FPU_BYTES = 4096,
	COUNTED_SITES = 64,
};

enum mailbox_turn {
	TURN_STUB,
	TURN_SENTRY,
	TURN_SENTRY_STUB_ASLEEP, // on the futex `turn`
};

enum mailbox_message {
	// From the stub. Those that came by a signal have a frame.
	EVENT_SYSCALL,
	EVENT_SHORTCUT, // a syscall from a rewritten site: no frame
	EVENT_FOREIGN_SYSCALL,
	EVENT_FAULT,
	EVENT_INTERRUPT,
	EVENT_ORDERS_DONE,
	// From the Sentry.
	COMMAND_RETURN,           // from the syscall, with `value`
	COMMAND_RESUME,           // with the registers in `resume`
	COMMAND_ORDERS,           // `value` of them
	COMMAND_ORDER_AND_RETURN, // one order and then as COMMAND_RETURN, or EVENT_ORDERS_DONE if it fails
	COMMAND_CAPTURE,          // turn a shortcut into a stop with a frame
};

// The workload's registers that a shortcut uses or must restore.
struct shortcut {
	uint64_t rax, args[6], rip, rsp, eflags;
	volatile uint32_t capture; // leave through the signal handler
};

// Workload memory that travels through the mailbox. In `writes` each is followed by its bytes, padded to 8.
struct mailbox_range {
	uint64_t address, size;
};

struct site_count {
	uint32_t site; // its lower half
	uint32_t traps;
};

struct mailbox {
	// The stub's own.
	struct shortcut shortcut;
	struct patience patience;
	uint32_t slot;
	bool shares_cpu;    // as its last call showed
	uint8_t vain_steps; // aside, in a row
	uint64_t stepped_aside_at;
	struct site_count sites[COUNTED_SITES];

	// Each cache line that a call touches has to cross between two CPUs.
	_Alignas(128) _Atomic uint32_t turn;
	uint32_t message;
	uint64_t value;   // a syscall's number or result, a fault's signal, a count of orders
	uint64_t args[6]; // of the syscall; for a fault its code, address, trap number and error code

	_Atomic uint32_t taken;   // the Sentry has seen the event
	_Atomic uint32_t blocked; // the answer will take a while
	_Atomic uint32_t watched; // the Sentry is looking at `turn`: no need to ring
	uint16_t cpu, write_bytes;
	uint64_t taken_at, answered_at; // in ticks: what lies outside them was lost to a neighbour
	struct mailbox_range windows[MAILBOX_WINDOWS];

	int32_t child_pidfd;
	uint64_t frame; // the address of the signal's ucontext
	uint64_t site;  // the address after a trapped syscall instruction that has just turned hot, or 0
	uint64_t fs_base, gs_base;
	struct host_call orders[MAILBOX_ORDERS];
	int64_t results[MAILBOX_ORDERS];
	_Alignas(16) ucontext_t resume;

	struct answers answers;
	_Alignas(64) uint8_t fpu[MAILBOX_FPU_BYTES];
	uint8_t window_bytes[MAILBOX_WINDOW_BYTES];
	uint8_t writes[MAILBOX_WRITE_BYTES];
};

struct seat {
	uint8_t stack[STUB_STACK_SIZE];
	struct mailbox mailbox;
};

_Static_assert(sizeof(struct seat) <= STUB_SEAT_SIZE, "a seat holds its mailbox");
_Static_assert(offsetof(struct mailbox, child_pidfd) - offsetof(struct mailbox, turn) == 128,
	       "a plain call takes two cache lines");
_Static_assert((int)MAX_LENT_CONTENT <= (int)MAILBOX_WRITE_BYTES, "a file's content fits");
_Static_assert(MAILBOX_WRITE_BYTES <= UINT16_MAX, "their count fits");
_Static_assert(offsetof(struct mailbox, shortcut.rip) == SHORTCUT_RIP, "the assembler's offsets hold");
_Static_assert(offsetof(struct mailbox, shortcut.capture) == SHORTCUT_CAPTURE,
	       "the assembler's offsets hold");
_Static_assert(STUB_DOORBELLS_OFFSET + sizeof(struct doorbells) <= STUB_BULLETIN_OFFSET, "the doorbells fit");
_Static_assert(STUB_BULLETIN_OFFSET + sizeof(struct bulletin) <= STUB_SEATS_OFFSET, "the bulletin fits");

// A forked stub inherits its parent's seats. Its first host calls, which count as ordered, put its own in
// the first place and remove the others. Returns how many calls that takes.
static inline uint32_t birth_calls(struct host_call calls[2], uint64_t area, int seats_fd, uint32_t slot,
				   uint32_t inherited_seats)
{
	enum {
		NUMBER_MMAP = 9,
		NUMBER_MUNMAP = 11,
		READ_WRITE = 3,
		SHARED_FIXED = 0x11
	};
	uint64_t seats = area + STUB_SEATS_OFFSET;
	calls[0] = (struct host_call){NUMBER_MMAP,
				      {seats, STUB_SEAT_SIZE, READ_WRITE, SHARED_FIXED, (uint64_t)seats_fd,
				       (uint64_t)slot * STUB_SEAT_SIZE}};
	calls[1] = (struct host_call){
		NUMBER_MUNMAP, {seats + STUB_SEAT_SIZE, (uint64_t)(inherited_seats - 1) * STUB_SEAT_SIZE}};
	return inherited_seats > 1 ? 2 : 1;
}
