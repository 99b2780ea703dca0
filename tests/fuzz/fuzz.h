// What each NAME_fuzz.c defines. It aborts if the input exposes a fault, and otherwise gives 0.
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
