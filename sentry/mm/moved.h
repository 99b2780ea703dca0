// Shared mappings of a file whose bytes have moved to another host file, as a staged file's do when it is
// first changed. A space can be changed only through one of its own tasks, so each task maps them again
// before it next runs. Only those that cannot write are concerned: opening for writing is what moves a file.
#pragma once

#include <stdint.h>

struct task;

// How often that has happened.
extern uint64_t mm_moves;

// A file's `mmap` now gives another descriptor. Returns once no task runs with the old one. Sleeps.
void mm_announce_move(void);
// Sleeps.
void mm_follow_moves(struct task *task);
