#include "sentry/ipc/object.h"

#include "base/array.h"
#include "sentry/task/task.h"

// An id is a slot and a sequence number, so that a stale id does not name the slot's next object.
#define SLOT_RANGE 32768
#define MODE_BITS 0777

time_t ipc_now(void)
{
	return clock_read(CLOCK_REALTIME_COARSE) / SECOND;
}

int ipc_find_key(struct ipc_table *table, key_t key, int flags, struct ipc_object **out)
{
	*out = NULL;
	if (key == IPC_PRIVATE)
		return 0;
	hash_for_each_match(object, &table->by_key, hash_u64((uint32_t)key), struct ipc_object, by_key) {
		if (object->permissions.__key != key)
			continue;
		if ((flags & IPC_CREAT) && (flags & IPC_EXCL))
			return -EEXIST;
		*out = object;
		return 0;
	}
	return flags & IPC_CREAT ? 0 : -ENOENT;
}

int ipc_reopen(const struct task *task, const struct ipc_object *object, int flags)
{
	return ipc_permits(task, object, flags & MODE_BITS) ? object->id : -EACCES;
}

int ipc_add(struct ipc_table *table, struct ipc_object *object, const struct task *task, key_t key, int flags)
{
	if (table->count >= table->limit)
		return -ENOSPC;
	size_t slot = table->lowest_free;
	while (slot < table->slot_count && table->slots[slot])
		slot++;
	if (slot == table->slot_count && array_reserve(&table->slots, slot + 1, sizeof(struct ipc_object *)))
		return -ENOMEM;
	table->slots[slot] = object;
	table->slot_count = max_size(table->slot_count, slot + 1);
	table->lowest_free = slot + 1;
	table->count++;

	const struct credentials *credentials = task->credentials;
	struct ipc_perm *permissions = &object->permissions;
	permissions->__key = key;
	permissions->uid = permissions->cuid = credentials->euid;
	permissions->gid = permissions->cgid = credentials->egid;
	permissions->mode = flags & MODE_BITS;
	permissions->__seq = table->sequence;
	object->id = table->sequence * SLOT_RANGE + (int)slot;
	object->changed = ipc_now();
	if (key != IPC_PRIVATE)
		hash_insert(&table->by_key, &object->by_key, hash_u64((uint32_t)key));
	return object->id;
}

void ipc_forget_key(struct ipc_table *table, struct ipc_object *object)
{
	if (object->permissions.__key != IPC_PRIVATE)
		hash_remove(&table->by_key, &object->by_key);
	object->permissions.__key = IPC_PRIVATE;
}

void ipc_remove(struct ipc_table *table, struct ipc_object *object)
{
	size_t slot = (size_t)object->id % SLOT_RANGE;
	ipc_forget_key(table, object);
	table->slots[slot] = NULL;
	table->count--;
	table->sequence++;
	table->lowest_free = min_size(table->lowest_free, slot);
	while (table->slot_count > 0 && !table->slots[table->slot_count - 1])
		table->slot_count--;
}

bool ipc_is_owner(const struct task *task, const struct ipc_object *object)
{
	uid_t user = task->credentials->euid;
	return user == object->permissions.uid || user == object->permissions.cuid;
}

bool ipc_permits(const struct task *task, const struct ipc_object *object, int access)
{
	const struct ipc_perm *permissions = &object->permissions;
	unsigned wanted = (unsigned)(access >> 6 | access >> 3 | access) & 7;
	unsigned granted = permissions->mode;
	if (ipc_is_owner(task, object))
		granted >>= 6;
	else if (credentials_in_group(task->credentials, permissions->gid) ||
		 credentials_in_group(task->credentials, permissions->cgid))
		granted >>= 3;
	return !(wanted & ~granted) || task_capable(task, CAP_IPC_OWNER);
}

static struct ipc_object *in_slot(const struct ipc_table *table, int id)
{
	size_t slot = (size_t)id % SLOT_RANGE;
	return id >= 0 && slot < table->slot_count ? table->slots[slot] : NULL;
}

static int find_slot(struct ipc_table *table, const struct task *task, int slot, int access,
		     struct ipc_object **out)
{
	struct ipc_object *object = in_slot(table, slot);
	if (!object)
		return -EINVAL;
	if (!ipc_permits(task, object, access))
		return -EACCES;
	*out = object;
	return 0;
}

int ipc_find(struct ipc_table *table, const struct task *task, int id, int access, struct ipc_object **out)
{
	const struct ipc_object *object = in_slot(table, id);
	return object && object->id == id ? find_slot(table, task, id, access, out) : -EINVAL;
}

int ipc_find_owned(struct ipc_table *table, const struct task *task, int id, struct ipc_object **out)
{
	int error = ipc_find(table, task, id, 0, out);
	if (error)
		return error;
	return ipc_is_owner(task, *out) || task_capable(task, CAP_SYS_ADMIN) ? 0 : -EPERM;
}

int ipc_find_for_status(struct ipc_table *table, const struct task *task, int id, int command,
			struct ipc_object **out)
{
	if (command == IPC_STAT)
		return ipc_find(table, task, id, IPC_READ, out);
	return find_slot(table, task, id, command == table->unchecked_status ? 0 : IPC_READ, out);
}

int ipc_last_slot(const struct ipc_table *table)
{
	return table->slot_count ? (int)table->slot_count - 1 : 0;
}

struct ipc_object *ipc_next(const struct ipc_table *table, size_t *slot)
{
	while (*slot < table->slot_count) {
		struct ipc_object *object = table->slots[(*slot)++];
		if (object)
			return object;
	}
	return NULL;
}

int ipc_set_permissions(struct ipc_object *object, const struct ipc_perm *wanted)
{
	if (wanted->uid == (uid_t)-1 || wanted->gid == (gid_t)-1)
		return -EINVAL;
	object->permissions.uid = wanted->uid;
	object->permissions.gid = wanted->gid;
	object->permissions.mode = (object->permissions.mode & ~MODE_BITS) | (wanted->mode & MODE_BITS);
	object->changed = ipc_now();
	return 0;
}
