#include "sentry/net/rights.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/net/socket.h"
#include "sentry/vfs/fd_table.h"

// In one message, as on Linux, and in the whole sandbox.
#define FILES_IN_MESSAGE 253
#define FILES_IN_FLIGHT 32768

struct rights {
	struct list_node link; // on its holder's list, or on `discarded`
	size_t count;
	struct file *files[];
};

static size_t files_in_flight;
static struct list sockets_in_flight;
static struct list discarded;
// Closing a socket sweeps and collects, and a sweep closes sockets. Only the outermost call does the work, so
// that a long chain of sockets inside sockets takes neither stack nor a collection for each.
static bool sweeping;

static struct socket *unix_socket_in(const struct file *file)
{
	struct socket *socket = socket_of_file(file);
	return socket && socket->family == AF_UNIX ? socket : NULL;
}

static void take_off(struct file *file)
{
	files_in_flight++;
	struct socket *socket = unix_socket_in(file);
	if (socket && socket->times_in_flight++ == 0)
		list_append(&sockets_in_flight, &socket->flight_link);
}

static void land(struct file *file)
{
	files_in_flight--;
	struct socket *socket = unix_socket_in(file);
	if (socket && --socket->times_in_flight == 0)
		list_remove(&socket->flight_link);
}

int rights_add(struct rights **rights, struct task *task, struct cursor numbers)
{
	size_t had = *rights ? (*rights)->count : 0, adding = numbers.left / sizeof(int);
	if (!adding)
		return 0;
	if (had + adding > FILES_IN_MESSAGE)
		return -EINVAL;
	if (files_in_flight + adding > FILES_IN_FLIGHT)
		rights_collect();
	if (files_in_flight + adding > FILES_IN_FLIGHT)
		return -ETOOMANYREFS;

	struct rights *grown = mem_resize(*rights, sizeof(*grown) + (had + adding) * sizeof(struct file *));
	if (!grown)
		return -ENOMEM;
	*grown = (struct rights){.count = had};
	*rights = grown;
	while (grown->count < had + adding) {
		struct file *file = fd_get_any(task, (int)cursor_u32(&numbers));
		if (!file)
			return -EBADF;
		take_off(file);
		grown->files[grown->count++] = file;
	}
	return 0;
}

void rights_hold(struct rights *rights, struct socket *holder)
{
	if (rights)
		list_append(&holder->held_rights, &rights->link);
}

void rights_deliver(const struct rights *rights, struct message *message)
{
	int numbers[FILES_IN_MESSAGE];
	size_t room = min_size(rights->count, message_control_room(message) / sizeof(int)), count = 0;
	for (; count < room; count++) {
		numbers[count] = fd_install(message->io->task, rights->files[count],
					    message->flags & MSG_CMSG_CLOEXEC);
		if (numbers[count] < 0)
			break;
	}
	if (count)
		message_add_control(message, SOL_SOCKET, SCM_RIGHTS, numbers, count * sizeof(int));
	if (count < rights->count)
		message->result_flags |= MSG_CTRUNC;
}

void rights_discard(struct rights *rights)
{
	if (!rights)
		return;
	list_remove(&rights->link);
	list_append(&discarded, &rights->link);
}

void rights_sweep(void)
{
	if (sweeping)
		return;
	sweeping = true;
	while (!list_is_empty(&discarded)) {
		SCOPED_MEM struct rights *rights = list_first(&discarded, struct rights, link);
		list_remove(&rights->link);
		for (size_t i = 0; i < rights->count; i++) {
			land(rights->files[i]);
			file_put(rights->files[i]);
		}
	}
	sweeping = false;
}

static void visit_queue(struct socket *holder, void (*visit)(struct socket *held))
{
	list_for_each(rights, &holder->held_rights, struct rights, link)
		for (size_t i = 0; i < rights->count; i++) {
			struct socket *held = unix_socket_in(rights->files[i]);
			if (held)
				visit(held);
		}
}

// Visits each socket that could be received through `holder`.
static void visit_held(struct socket *holder, void (*visit)(struct socket *held))
{
	visit_queue(holder, visit);
	list_for_each(connection, &holder->backlog, struct socket, backlog_link)
		visit_queue(connection, visit);
}

// During a collection: the sockets that no descriptor names, and those among them that proved reachable.
static struct list suspects, reachable;

static void move_to(struct list *list, struct socket *socket)
{
	list_remove(&socket->flight_link);
	list_append(list, &socket->flight_link);
}

static void count_held(struct socket *held)
{
	held->times_held_by_suspects++;
}

static void clear_suspect(struct socket *held)
{
	if (held->flight_link.list == &suspects)
		move_to(&reachable, held);
}

static void discard_unreachable(void)
{
	list_for_each_safe(socket, &sockets_in_flight, struct socket, flight_link) {
		socket->times_held_by_suspects = 0;
		if (socket->file->ref.count == socket->times_in_flight)
			move_to(&suspects, socket);
	}
	list_for_each(socket, &suspects, struct socket, flight_link)
		visit_held(socket, count_held);
	list_for_each_safe(socket, &suspects, struct socket, flight_link)
		if (socket->times_held_by_suspects < socket->times_in_flight)
			clear_suspect(socket);
	list_for_each(socket, &reachable, struct socket, flight_link)
		visit_held(socket, clear_suspect);

	list_for_each_safe(socket, &reachable, struct socket, flight_link)
		move_to(&sockets_in_flight, socket);
	list_for_each_safe(socket, &suspects, struct socket, flight_link) {
		move_to(&sockets_in_flight, socket);
		socket_stop_listening(socket);
		socket_discard_input(socket);
	}
}

void rights_collect(void)
{
	if (sweeping)
		return;
	rights_sweep();
	discard_unreachable();
	rights_sweep();
}
