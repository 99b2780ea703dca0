// TCP sockets. A connection inside the sandbox is two sockets that write into each other's streams; one to
// the outside is a descriptor whose other end the net gofer holds. Nothing is ever lost or late, so there are
// no retries and no TIME_WAIT.
#pragma once

#include "sentry/net/inet.h"

// The largest segment on the loopback. A cork holds back less than this.
#define TCP_SEGMENT_SIZE 65483

struct tcp_socket {
	struct inet_socket inet;
	enum {
		LINK_DOWN,
		LINK_CONNECTING,
		LINK_UP,
	} link;
	// How far connect(2) has come, which may lag behind `link`.
	enum {
		CONNECT_NOT_CALLED,
		CONNECT_STARTED,
		CONNECT_REPORTED,
	} progress;
	bool peer_finished; // it has sent all that it will
	bool starved;       // a writer found no room, and is to be woken
	struct alarm alarm; // gives up connecting, or pulls the cork

	struct tcp_socket *peer; // inside; NULL once that is closed
	struct list waiting;     // of a listener: clients that found the backlog full
	struct list_node waiting_link;

	struct outside_link {
		struct host_watch watch; // started while there is a connection to the outside
		bool dialling;           // a task is in the call to the gofer
		bool has_input;          // that did not fit in the stream
		uint32_t frame_left;     // bytes before the gofer's next length
		uint32_t length;         // that one, of which `length_got` bytes have come
		uint8_t length_got;
	} outside;
};

static inline struct tcp_socket *tcp_of(struct socket *socket)
{
	return container_of(socket, struct tcp_socket, inet.socket);
}

MUST_CHECK int tcp_create(int family, struct socket **out);
// TCP_ESTABLISHED and the like.
int tcp_state(const struct tcp_socket *tcp);
// The value of TCP_INFO.
void tcp_add_info(const struct tcp_socket *tcp, struct buffer *value);

// ---- Between the files of this kind. Only those that start an outside connection sleep.

// Each is what the arrival of a SYN-ACK, a FIN or an RST does.
void tcp_on_connected(struct tcp_socket *tcp);
void tcp_on_finished(struct tcp_socket *tcp);
void tcp_on_reset(struct tcp_socket *tcp);
// Ends the connection, or the attempt at one, with a negative errno or 0.
void tcp_go_down(struct tcp_socket *tcp, int error);

long tcp_send(struct socket *socket, struct message *message);
long tcp_receive(struct socket *socket, struct message *message);
uint32_t tcp_poll(struct socket *socket);
size_t tcp_unsent(struct socket *socket);
void tcp_option_changed(struct socket *socket, enum option option);
// Lets the peer see what a cork held back.
void tcp_flush(struct tcp_socket *tcp);

static inline bool outside_is_open(const struct tcp_socket *tcp)
{
	return tcp->outside.watch.generation;
}

// Starts connecting to `inet.remote`.
MUST_CHECK int outside_connect(struct tcp_socket *tcp);
// The same in a container's network, from `source`. The socket gets the address and port that the host chose.
MUST_CHECK int outside_connect_shared(struct tcp_socket *tcp, struct ip_endpoint source);
// Makes a new socket the end of a connection that the gofer has made. Takes over `fd`, even on failure.
MUST_CHECK int outside_adopt(struct tcp_socket *tcp, int fd);
// Offers the listener a connection that the gofer has accepted. Takes over `stream`.
void outside_admit(struct socket *listener, int stream, const struct ip_endpoint *client,
		   const struct ip_endpoint *server);
MUST_CHECK long outside_send(struct tcp_socket *tcp, struct io *io);
// Moves what the gofer has sent into the stream, as far as there is room.
void outside_pull(struct tcp_socket *tcp);
// Whether that is due. Until then `has_input` stands for what waits.
bool outside_is_short_of_input(const struct tcp_socket *tcp);
void outside_finish(struct tcp_socket *tcp);
// Does nothing if it is not open.
void outside_close(struct tcp_socket *tcp);
