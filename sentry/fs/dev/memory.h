// The devices with nothing behind them: null, zero, full, random and urandom.
#pragma once

#include "sentry/vfs/file.h"

// What RNDGETENTCNT and /proc report: as on Linux, the pool is always full.
#define ENTROPY_BITS 256

// -ENXIO for any other device.
MUST_CHECK int memory_device_open(dev_t device, int flags, struct file **out);
