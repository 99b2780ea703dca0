#include "sentry/net/datagram.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/net/budget.h"
#include "sentry/net/rights.h"
#include "sentry/net/socket.h"
#include "sentry/time/user_time.h"

static struct datagram *datagram_new(size_t size)
{
	struct datagram *datagram = mem_alloc_raw(sizeof(*datagram) + size);
	if (datagram) {
		memset(datagram, 0, sizeof(*datagram));
		datagram->length = size;
	}
	return datagram;
}

int datagram_from_io(struct io *io, struct datagram **out)
{
	size_t size = io_left(io);
	SCOPED_DATAGRAM struct datagram *datagram = budget_limit(size) == size ? datagram_new(size) : NULL;
	if (!datagram)
		return -ENOBUFS;
	if (size && io_get(io, datagram->data, size) != (long)size)
		return -EFAULT;
	*out = TAKE(datagram);
	return 0;
}

struct datagram *datagram_from_bytes(const void *data, size_t size)
{
	struct datagram *datagram = datagram_new(size);
	if (datagram && size)
		memcpy(datagram->data, data, size);
	return datagram;
}

void datagram_free(struct datagram *datagram)
{
	if (datagram)
		rights_discard(datagram->rights);
	mem_free(datagram);
}

void datagram_queue_add(struct datagram_queue *queue, struct datagram *datagram)
{
	datagram->arrival = clock_read(CLOCK_REALTIME);
	list_append(&queue->list, &datagram->link);
	queue->count++;
	queue->load += datagram->length + RECORD_OVERHEAD;
	budget_charge(datagram->length + RECORD_OVERHEAD);
}

static void drop_first(struct datagram_queue *queue)
{
	struct datagram *datagram = list_first(&queue->list, struct datagram, link);
	list_remove(&datagram->link);
	queue->count--;
	queue->load -= datagram->length + RECORD_OVERHEAD;
	budget_refund(datagram->length + RECORD_OVERHEAD);
	datagram_free(datagram);
	wait_queue_wake(&queue->room, WAIT_ANY);
}

void datagram_queue_clear(struct datagram_queue *queue)
{
	while (queue->count)
		drop_first(queue);
}

bool datagram_queue_is_full(const struct datagram_queue *queue, size_t limit)
{
	return queue->load >= budget_limit(limit);
}

static void add_timestamp(const struct socket *socket, nanos arrival, struct message *message)
{
	if (socket_option(socket, OPTION_TIMESTAMP_NANOS)) {
		struct timespec time = nanos_to_timespec(arrival);
		message_add_control(message, SOL_SOCKET, SCM_TIMESTAMPNS, &time, sizeof(time));
	} else if (socket_option(socket, OPTION_TIMESTAMP)) {
		struct timeval time = nanos_to_timeval(arrival);
		message_add_control(message, SOL_SOCKET, SCM_TIMESTAMP, &time, sizeof(time));
	}
}

long datagram_receive(struct socket *socket, struct datagram_queue *queue, struct message *message,
		      void (*describe)(struct socket *, const struct datagram *, struct message *))
{
	const struct datagram *datagram = list_first(&queue->list, struct datagram, link);
	if (!datagram)
		return -EAGAIN;
	size_t size = min_size(datagram->length, io_left(message->io));
	long result = (long)(message->flags & MSG_TRUNC ? datagram->length : size);
	if (size && io_put(message->io, datagram->data, size) != (long)size) {
		result = -EFAULT;
	} else {
		if (size < datagram->length)
			message->result_flags |= MSG_TRUNC;
		message->name = datagram->from;
		add_timestamp(socket, datagram->arrival, message);
		if (describe)
			describe(socket, datagram, message);
	}
	if (!(message->flags & MSG_PEEK))
		drop_first(queue);
	return result;
}
