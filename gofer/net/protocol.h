// What the Sentry may ask of the net gofer, in the frames of gofer/wire/. An address is its 16 bytes.
//
// A connection is a stream. The Sentry writes plain bytes to it, and ends them with shutdown(SHUT_WR). The
// gofer first writes the i32 outcome of dialling, 0 or a negative errno, and then frames: a u32 length and
// that many of the peer's bytes. An empty frame is their orderly end; if the stream ends without one, it was
// reset.
#pragma once

#include "gofer/wire/frame.h"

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
};
