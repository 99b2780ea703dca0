// Linux's native asynchronous I/O. A request is carried out while it is submitted, as Linux does for files
// that go through the page cache; its result then waits here until it is collected. Contexts belong to an
// address space. All of these sleep.
#pragma once

#include "base/clock.h"
#include "sentry/mm/user.h"

struct mm;

// As fs.aio-max-nr: the results that all contexts together may ask to have room for.
#define AIO_MAX_EVENTS 65536

// Gives the new context's id.
long aio_create(struct task *task, unsigned events);
int aio_destroy(struct task *task, uint64_t id);
// `requests` holds the addresses of `count` iocbs. Gives how many were taken.
long aio_submit(struct task *task, uint64_t id, struct uaddr requests, long count);

struct aio_collection {
	uint64_t id;
	long least, most;
	struct uaddr events;
	nanos deadline;
};

// Gives how many results it stored, or -ERESTARTNOHAND.
long aio_collect(struct task *task, const struct aio_collection *collection);

// These two do not sleep.
void aio_release_all(struct mm *mm);
// As fs.aio-nr.
size_t aio_reserved_events(void);
