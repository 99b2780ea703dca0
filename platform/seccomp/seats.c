// Seats: each thread's signal stack and mailbox, in one memory file that the Sentry maps whole. A space maps
// only its own.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "platform/seccomp/seccomp.h"

// Free slots beyond these give their memory back.
enum {
	MAX_WARM_SLOTS = 16
};

#define SEATS_SIZE ((size_t)DOORBELL_SLOTS * STUB_SEAT_SIZE)

static int seats_fd = -1;
static char *seats;
static struct seated_context *occupants[DOORBELL_SLOTS];
static uint16_t warm_slots[MAX_WARM_SLOTS], cold_slots[DOORBELL_SLOTS];
static uint32_t warm_count, cold_count, first_unused;

static void slot_rung(uint32_t slot)
{
	struct seated_context *stub = occupants[slot];
	if (!stub)
		return;
	cpu_claim_line(&stub->mailbox->taken);
	cpu_claim_line(&stub->mailbox->answers);
	__builtin_prefetch(&stub->mailbox->turn);
	__builtin_prefetch(stub->mailbox->window_bytes);
	stub->rung = true;
	context_stir(&stub->context);
}

int seats_setup(void)
{
	void *memory;
	seats_fd = host_share_memory("seats", SEATS_SIZE, &memory);
	if (seats_fd < 0)
		return seats_fd;
	seats = memory;
	doorbells_listen(slot_rung);
	return seats_fd;
}

int seats_descriptor(void)
{
	return seats_fd;
}

static int take_slot(void)
{
	if (warm_count)
		return warm_slots[--warm_count];
	if (cold_count)
		return cold_slots[--cold_count];
	return first_unused < DOORBELL_SLOTS ? (int)first_unused++ : -EAGAIN;
}

static void return_slot(uint32_t slot)
{
	if (warm_count < MAX_WARM_SLOTS) {
		warm_slots[warm_count++] = (uint16_t)slot;
		return;
	}
	fallocate(seats_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)slot * STUB_SEAT_SIZE,
		  STUB_SEAT_SIZE);
	cold_slots[cold_count++] = (uint16_t)slot;
}

static int add_seat(struct seated_space *space)
{
	struct seat_record *grown =
		mem_resize(space->seats, align_up(space->seat_count + 1, 16) * sizeof *grown);
	if (!grown)
		return -ENOMEM;
	space->seats = grown;
	int slot = take_slot();
	if (slot < 0)
		return slot;
	grown[space->seat_count++] = (struct seat_record){.slot = (uint32_t)slot};
	space->first_free = space->seat_count;
	return 0;
}

int seat_assign(struct seated_context *stub)
{
	struct seated_space *space = seated_space(stub->context.space);
	int error = space->first_free ? 0 : add_seat(space);
	if (error)
		return error;
	stub->seat = space->first_free - 1;
	stub->slot = space->seats[stub->seat].slot;
	space->first_free = space->seats[stub->seat].next_free;
	occupants[stub->slot] = stub;

	stub->mailbox = &((struct seat *)(seats + (size_t)stub->slot * STUB_SEAT_SIZE))->mailbox;
	memset(stub->mailbox, 0, offsetof(struct mailbox, orders));
	memset(&stub->mailbox->answers, 0, offsetof(struct answers, status_term));
	stub->mailbox->slot = stub->slot;
	return 0;
}

void seat_leave(struct seated_context *stub)
{
	if (!stub->mailbox)
		return;
	struct seated_space *space = seated_space(stub->context.space);
	occupants[stub->slot] = NULL;
	space->seats[stub->seat].next_free = space->first_free;
	space->first_free = stub->seat + 1;
}

void seats_free(struct space *space)
{
	struct seated_space *seated = seated_space(space);
	for (uint32_t i = 0; i < seated->seat_count; i++)
		return_slot(seated->seats[i].slot);
	mem_free(seated->seats);
}

uint64_t seat_address(const struct seated_context *stub)
{
	return stub_area_address() + STUB_SEATS_OFFSET + (uint64_t)stub->seat * STUB_SEAT_SIZE;
}

struct host_call seat_map_call(const struct seated_context *stub)
{
	return (struct host_call){SYS_mmap,
				  {seat_address(stub), STUB_SEAT_SIZE, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_FIXED, (uint64_t)seats_fd,
				   (uint64_t)stub->slot * STUB_SEAT_SIZE}};
}

void *seat_view(const struct seated_context *stub, uint64_t address, size_t size)
{
	uint64_t offset = address - seat_address(stub);
	return offset <= STUB_SEAT_SIZE - size ? seats + (size_t)stub->slot * STUB_SEAT_SIZE + offset : NULL;
}
