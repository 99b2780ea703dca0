// The seccomp backend. A filter turns each of the workload's syscalls into a signal; the stub's handler posts
// it in a mailbox and waits. Host calls that only a stub can make are ordered through the mailbox and let
// through, one by one, by the gate.
#pragma once

#include <linux/seccomp.h>

#include "platform/host/backend.h"
#include "platform/sched/sched.h"
#include "platform/stub/mailbox.h"

// Polling pays for calls between which the workload runs no longer than this.
#define POLLING_GAP_TICKS (24 * TICKS_PER_MICROSECOND)

// The host calls that one stub may make now, in order.
struct orders {
	struct list_node link;
	pid_t pid; // 0 for a forked stub that is not known yet: its first call names it
	struct host_call calls[MAX_HOST_CALLS];
	size_t count;
	size_t passed;
	bool are_last;    // the stub then returns to the workload, and does not report
	bool is_attended; // by its own fiber, which sends the answers
	bool draws_here;  // from this CPU, however long that takes
	bool has_answer;
	struct seccomp_notif_resp answer;
	bool clone_restarted; // and was failed for that reason
};

struct seat_record {
	uint32_t slot;
	uint32_t next_free; // 1 + an index, or 0
};

// A seat stays mapped in its space when its thread ends, so its slot belongs to the space.
struct seated_space {
	struct space space;
	struct seat_record *seats;
	uint32_t seat_count, first_free;
	struct list writers; // contexts with delayed writes
};

enum {
	MAX_DELAYED_WRITES = 8,
};

struct seated_context {
	struct context context;
	struct mailbox *mailbox; // our view; NULL until seated
	uint32_t seat, slot;
	bool born; // has posted its first event
	bool rung;
	struct orders orders;

	bool has_frame;
	uint64_t fpu_address;      // the stub's view of the state to resume with
	uint64_t fs_base, gs_base; // as last ordered, on a host without FSGSBASE

	struct mailbox_range windows[MAILBOX_WINDOWS];
	struct mailbox_range writes[MAX_DELAYED_WRITES];
	size_t write_count, write_bytes;
	struct list_node in_writers;

	uint64_t answered_at;
	uint64_t lead; // in ticks: how far its calls are ahead of the pace at which polling pays
	unsigned far_wakes;
};

static inline struct seated_context *seated(struct context *context)
{
	return container_of(context, struct seated_context, context);
}

static inline struct seated_space *seated_space(struct space *space)
{
	return container_of(space, struct seated_space, space);
}

// Reads a field that the workload may be changing, exactly once.
#define READ_ONCE(field) (*(volatile __typeof__(field) *)&(field))

// ---- seats.c
// Returns the descriptor of the memory behind all seats.
MUST_CHECK int seats_setup(void);
int seats_descriptor(void);
// Gives the context a seat in its space, with a fresh mailbox.
MUST_CHECK int seat_assign(struct seated_context *stub);
void seat_leave(struct seated_context *stub);
void seats_free(struct space *space);
// The stub's view of its seat.
uint64_t seat_address(const struct seated_context *stub);
struct host_call seat_map_call(const struct seated_context *stub);
// Our view of a range of the stub's seat, or NULL if it lies outside.
void *seat_view(const struct seated_context *stub, uint64_t address, size_t size);

// ---- turns.c
void turn_give(struct seated_context *stub, enum mailbox_message command, uint64_t value);
// Sleeps until the stub has posted an event. False if it is dead.
bool turn_await(struct seated_context *stub);
bool turn_await_birth(struct seated_context *stub);
size_t turn_order(struct context *context, const struct host_call *calls, size_t count, int64_t *results);

// gate_serve must follow.
void turn_give_last_order(struct seated_context *stub, const struct host_call *call, uint64_t result);

// ---- gate.c
void gate_open(int fd);
// Whether an answer moves the stub to the CPU that sends it.
bool gate_moves_stubs(void);
void gate_post(struct orders *orders);
void gate_withdraw(struct orders *orders);
// Lets the stub's ordered calls through until it posts. False if it is dead. Sleeps.
bool gate_serve(struct seated_context *stub);

static inline bool turn_is_ours(const struct seated_context *stub)
{
	return atomic_load(&stub->mailbox->turn) != TURN_STUB;
}

// ---- gather.c
// Before a syscall is answered. Sleeps.
void gather_near_waker(struct seated_context *stub);

// ---- riders.c
void riders_take_windows(struct seated_context *stub);
// Hands the delayed writes to the stub, and forgets the windows.
void riders_depart(struct seated_context *stub);
size_t riders_peek(struct context *context, uint64_t address, void *data, size_t size);
void riders_forget_windows(struct context *context);
void *riders_content_room(struct context *context);
bool riders_write_later(struct context *context, uint64_t address, const void *data, size_t size);
void riders_settle(struct space *space, uint64_t address, uint64_t size);

// ---- frame_x86_64.c
void frame_load_registers(struct context *context);
void frame_get_fpu(struct context *context, void *state);
void frame_set_fpu(struct context *context, const void *state);
// Fills the mailbox for COMMAND_RESUME. Sleeps.
void frame_prepare_resume(struct seated_context *stub);
// In the template: routes signals to the stub.
MUST_CHECK int frame_install_handlers(void);
