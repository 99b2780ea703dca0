// What the Sentry may ask of the net gofer, in the frames of gofer/wire/. An address is its 16 bytes.
//
// A connection is a stream. The Sentry writes plain bytes to it, and ends them with shutdown(SHUT_WR). The
// gofer first writes the i32 outcome of dialling, 0 or a negative errno, and then frames: a u32 length and
// that many of the peer's bytes. An empty frame is their orderly end; if the stream ends without one, it was
// reset.
#pragma once

#include "gofer/wire/frame.h"
#include "policy/address.h"

enum net_operation {
	// blob name -> the made-up address that stands for it
	NET_RESOLVE = WIRE_FIRST_OPERATION,
	// address, u16 port -> a stream
	NET_CONNECT,
	// u32 index in network.sockets -> a stream
	NET_CONNECT_SOCKET,
	// -> a doorbell, to which a byte is written when a connection to a published port waits
	NET_LISTEN,
	// -> u16 port inside, and a stream; or -EAGAIN
	NET_ACCEPT,
	// u32 enum trust_file, u32 offset -> as much of that file as fits
	NET_READ_TRUST,

	// The rest is for a container, in as much of the gofer's network namespace as it shares. An endpoint
	// is a struct ip_endpoint.
	// -> struct network_layout
	NET_DESCRIBE,
	// endpoint -> the address that this namespace would send from
	NET_ROUTE,
	// endpoint from, with a wildcard or a port of 0 for any, endpoint to -> endpoint from, and a stream
	NET_CONNECT_SHARED,
	// endpoint, u8 enum port_flag -> u64 handle, u16 port, and the port's channel
	NET_BIND,
	// u64 handle, u32 backlog
	NET_LISTEN_SHARED,
};

enum port_flag {
	PORT_IS_UDP = 1 << 0,
	PORT_REUSES_ADDRESS = 1 << 1,
	PORT_REUSES_PORT = 1 << 2,
	PORT_IS_IPV6_ONLY = 1 << 3,
	PORT_BINDS_FREELY = 1 << 4,
};

// A port is held until its channel is closed. That is a pair of packet sockets, on which each message starts
// with this. On a TCP port the gofer sends one, with a stream, for each connection that it has accepted. On a
// UDP port both sides send one before each datagram. A lone byte from the Sentry is the port's changed flags.
struct port_message {
	struct ip_endpoint peer;
	struct ip_address local; // a wildcard if the host is to choose
	uint8_t is_refusal;      // from the gofer: nothing listens at `peer`, and the datagram is our own
	uint8_t unused;
};

#define PORT_LARGEST_DATAGRAM 65535
