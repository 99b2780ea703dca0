// What the Sentry may ask of the net gofer, in the frames of gofer/wire/. An address is its 16 bytes.
#pragma once

#include "gofer/wire/frame.h"

enum net_operation {
	// blob name -> the made-up address that stands for it
	NET_RESOLVE = WIRE_FIRST_OPERATION,
	// address, u16 port -> a stream, on which the gofer first writes the i32 result of dialling
	NET_CONNECT,
};
