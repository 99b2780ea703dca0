// UDP and UDP-Lite sockets, which differ only in having ports of their own. Datagrams reach other sockets of
// the sandbox, and its resolver. None ever leaves, but a container's (shared.h).
#pragma once

#include "sentry/net/inet.h"

MUST_CHECK int udp_create(int family, int protocol, struct socket **out);
// Takes over the datagram and queues it where its header says. False if no socket is there.
bool udp_deliver(struct datagram *datagram);

// ---- Between the files of this kind.

// Each takes over a datagram: one for this socket, and one of its own that found no socket.
void udp_on_arrived(struct inet_socket *receiver, struct datagram *datagram);
void udp_on_refused(struct inet_socket *sender, struct datagram *datagram);

// Applies the ancillary data of a send to `header`.
MUST_CHECK int udp_read_control(struct cursor control, struct packet_header *header);
// Each adds the ancillary data that the socket has asked for: of a datagram, and of one that was refused.
void udp_describe(struct socket *socket, const struct datagram *datagram, struct message *message);
void udp_describe_refusal(struct socket *socket, const struct datagram *datagram, struct message *message);
