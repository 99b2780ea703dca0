// Unix sockets. Their names belong to the sandbox alone: a path leads to a socket only if the workload bound
// it or the policy passes it on, so a host's socket under a grant cannot be reached.
#pragma once

#include "sentry/net/socket.h"

// Who made or listened on a socket.
struct unix_identity {
	pid_t pid;
	struct credentials *credentials; // a reference, or NULL
};

struct unix_socket {
	struct socket socket;
	struct socket_name name;
	struct inode *inode; // a reference to the file that it is bound to, or NULL
	struct hash_node by_name;
	bool registered; // others find it by its name
	bool binding;

	struct unix_socket *peer; // a reference; may be closed
	struct list clients;      // the sockets whose `peer` this is
	struct list_node client_link;
	struct unix_identity identity; // of its peer, or its own if it listens
};

static inline struct unix_socket *unix_of(struct socket *socket)
{
	return container_of(socket, struct unix_socket, socket);
}

MUST_CHECK int unix_create(int type, int protocol, struct socket **out);
void unix_pair(struct socket *first, struct socket *second, struct task *task);
// Takes the rights and credentials out of the ancillary data of a send. May sleep.
MUST_CHECK int unix_read_control(struct message *message);
// The values of SO_PEERCRED and SO_PEERGROUPS, for a socket of any family.
void unix_add_peer_credentials(struct socket *socket, struct buffer *value);
MUST_CHECK int unix_add_peer_groups(struct socket *socket, struct buffer *value);

// ---- Between the files of this kind.

// Replaces its peer, or with NULL leaves it without one.
void unix_set_peer(struct unix_socket *socket, struct unix_socket *peer);
// Whether `target` takes datagrams from `sender`.
bool unix_may_send(const struct unix_socket *sender, const struct unix_socket *target);

MUST_CHECK int unix_bind(struct socket *socket, struct task *task, const struct socket_name *name);
// Gives a socket that shows its credentials an abstract name, unless it has a name.
MUST_CHECK int unix_name_for_credentials(struct unix_socket *socket);
// A reference to the open socket of this type that has the name. May sleep.
MUST_CHECK int unix_find(struct task *task, const struct socket_name *name, int type, struct socket **out);
// Sleeps if it is bound to a path.
void unix_unbind(struct unix_socket *socket);

// For a name that no socket inside has. -ECONNREFUSED unless it leads to one of network.sockets. Sleeps.
MUST_CHECK int unix_connect_to_host(struct socket *socket, struct task *task, const struct socket_name *name);
bool unix_is_to_host(const struct socket *socket);

long unix_stream_send(struct socket *socket, struct message *message);
long unix_stream_receive(struct socket *socket, struct message *message);
long unix_datagram_send(struct socket *socket, struct message *message);
long unix_datagram_receive(struct socket *socket, struct message *message);
uint32_t unix_poll(struct socket *socket);
size_t unix_unsent(struct socket *socket);
