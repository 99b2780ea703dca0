// The tables of /proc/sysvipc.
#pragma once

#include "base/buffer.h"

void shm_report(struct buffer *out);
void sem_report(struct buffer *out);
void msg_report(struct buffer *out);
