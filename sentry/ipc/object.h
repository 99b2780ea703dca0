// What System V segments, semaphore sets and message queues have in common: keys, ids and permissions. They
// live in the Sentry alone, so none is shared with the host or outlasts the sandbox. Nothing here sleeps.
#pragma once

#include <sys/ipc.h>
#include <time.h>

#include "base/hash.h"

struct task;

#define IPC_READ 0444
#define IPC_WRITE 0222

// The first member of each kind's struct.
struct ipc_object {
	int id;
	struct ipc_perm permissions; // as IPC_STAT gives them
	time_t changed;
	struct hash_node by_key;
};

// Zeroed but for its first two fields, it is empty.
struct ipc_table {
	size_t limit;
	int unchecked_status; // the *_STAT_ANY command
	struct ipc_object **slots;
	size_t slot_count; // the last slot is in use
	size_t count;
	size_t lowest_free;
	uint16_t sequence;
	struct hash_table by_key;
};

// The first half of shmget, semget and msgget. Gives the object that has the key, or NULL if one is to be
// made. The caller checks a found object's size, and then calls ipc_reopen.
MUST_CHECK int ipc_find_key(struct ipc_table *table, key_t key, int flags, struct ipc_object **out);
// The id, or -EACCES.
int ipc_reopen(const struct task *task, const struct ipc_object *object, int flags);
// Gives a zeroed object its id, which it returns, and its owner. -ENOSPC if the table is full.
MUST_CHECK int ipc_add(struct ipc_table *table, struct ipc_object *object, const struct task *task, key_t key,
		       int flags);
// Frees the key, but keeps the id.
void ipc_forget_key(struct ipc_table *table, struct ipc_object *object);
void ipc_remove(struct ipc_table *table, struct ipc_object *object);

// `access` is mode bits, for any of owner, group and others.
bool ipc_permits(const struct task *task, const struct ipc_object *object, int access);
bool ipc_is_owner(const struct task *task, const struct ipc_object *object);
// Each finds an object, or gives -EINVAL: one that the task may use (-EACCES), one that it may change or
// remove (-EPERM), and one as a status command names it: by id for IPC_STAT, else by slot.
MUST_CHECK int ipc_find(struct ipc_table *table, const struct task *task, int id, int access,
			struct ipc_object **out);
MUST_CHECK int ipc_find_owned(struct ipc_table *table, const struct task *task, int id,
			      struct ipc_object **out);
MUST_CHECK int ipc_find_for_status(struct ipc_table *table, const struct task *task, int id, int command,
				   struct ipc_object **out);
// What the *_INFO commands return.
int ipc_last_slot(const struct ipc_table *table);
// The first object in `*slot` or after it, or NULL. Steps `*slot` past it.
struct ipc_object *ipc_next(const struct ipc_table *table, size_t *slot);

// IPC_SET.
MUST_CHECK int ipc_set_permissions(struct ipc_object *object, const struct ipc_perm *wanted);
// The time that stamps objects.
time_t ipc_now(void);
