#include "gofer/wire/slate.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"

#define LOOK_FOR_PEER_EVERY (200 * MILLISECOND)

enum {
	// In `turn`, beside an enum slate_end: the other end sleeps on it.
	IS_AWAITED = 1 << 1,
};

struct slate {
	_Alignas(4096) _Atomic uint32_t turn;
	_Atomic uint32_t flags;
	_Atomic uint32_t length;
	_Atomic int32_t code;
	uint8_t body[WIRE_MAX_BODY];
};

#define SLATES_SIZE (SLATE_COUNT * sizeof(struct slate))

int slates_create(void)
{
	SCOPED_FD int fd = (int)host_result(memfd_create("slates", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (fd < 0)
		return fd;
	if (ftruncate(fd, SLATES_SIZE) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return host_error();
	return take_fd(&fd);
}

struct slate *slates_map(int fd)
{
	void *memory = mmap(NULL, SLATES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

struct slate *slate_at(struct slate *slates, size_t index)
{
	ASSERT(index < SLATE_COUNT);
	return &slates[index];
}

static void give_turn(struct slate *slate, enum slate_end to)
{
	if (atomic_exchange(&slate->turn, to) & IS_AWAITED)
		syscall(SYS_futex, &slate->turn, FUTEX_WAKE, 1);
}

void slate_send(struct slate *slate, enum slate_end to, int32_t code, const struct buffer *body,
		unsigned flags)
{
	if (body->length)
		memcpy(slate->body, body->data, body->length);
	atomic_store_explicit(&slate->length, (uint32_t)body->length, memory_order_relaxed);
	atomic_store_explicit(&slate->code, code, memory_order_relaxed);
	atomic_store_explicit(&slate->flags, flags, memory_order_relaxed);
	give_turn(slate, to);
}

void slate_hang_up(struct slate *slate)
{
	slate->length = UINT32_MAX;
	give_turn(slate, SLATE_SERVER);
}

static bool has_hung_up(int socket)
{
	struct pollfd state = {.fd = socket};
	return poll(&state, 1, 0) > 0;
}

int slate_await(struct slate *slate, enum slate_end end, bool may_yield, int socket)
{
	struct timespec limit = nanos_to_timespec(LOOK_FOR_PEER_EVERY);
	for (uint32_t turn; ((turn = slate->turn) & ~IS_AWAITED) != end;) {
		if (may_yield) {
			may_yield = false;
			sched_yield();
		} else if (atomic_compare_exchange_strong(&slate->turn, &turn, turn | IS_AWAITED) &&
			   host_result(syscall(SYS_futex, &slate->turn, FUTEX_WAIT, turn | IS_AWAITED,
					       socket < 0 ? NULL : &limit)) == -ETIMEDOUT &&
			   has_hung_up(socket)) {
			return -EPIPE;
		}
	}
	return (int)(slate->flags & (SLATE_ON_SOCKET | SLATE_YIELDS));
}

int slate_receive(const struct slate *slate, struct wire_frame *frame)
{
	frame->header = (struct wire_header){slate->length, slate->code};
	if (frame->header.length > WIRE_MAX_BODY)
		return -EPROTO;
	memcpy(frame->body, slate->body, frame->header.length);
	return 0;
}
