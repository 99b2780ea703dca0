#include "sentry/ipc/shm.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/ipc/limits.h"
#include "sentry/ipc/object.h"
#include "sentry/ipc/report.h"
#include "sentry/mm/backing.h"
#include "sentry/mm/map.h"
#include "sentry/mm/memory.h"
#include "sentry/mm/placement.h"
#include "sentry/task/task.h"

struct segment {
	struct ipc_object object;
	struct file *file;
	uint64_t size;
	uint64_t attached; // areas that map it, and attaches under way
	time_t attached_at, detached_at;
	pid_t creator, last_user;
};

static struct ipc_table segments = {.limit = IPC_SHMMNI, .unchecked_status = SHM_STAT_ANY};
// Making a segment sleeps, and no other may take its key meanwhile.
static struct fiber_mutex creating;

static struct segment *segment_of(struct ipc_object *object)
{
	return container_of(object, struct segment, object);
}

static int create(struct task *task, key_t key, uint64_t size, int flags)
{
	if (size == 0 || size > INT64_MAX - GUEST_PAGE_SIZE)
		return -EINVAL;
	if (flags & SHM_HUGETLB)
		return -ENOMEM; // as with no huge pages set aside
	SCOPED_MEM struct segment *segment = mem_alloc(sizeof(*segment));
	if (!segment)
		return -ENOMEM;
	char name[sizeof("SYSV12345678")];
	snprintf(name, sizeof(name), "SYSV%08x", (unsigned)key);
	SCOPED_FILE struct file *file = NULL;
	// The Sentry sizes the file, since RLIMIT_FSIZE does not apply to a segment.
	if (tmpfs_open_unnamed(task, name, false, &file) || file_truncate(file, NULL, (off_t)page_up(size)))
		return -ENOMEM;

	int id = ipc_add(&segments, &segment->object, task, key, flags);
	if (id < 0)
		return id;
	segment->size = size;
	segment->creator = task->process->pid;
	TAKE(segment)->file = TAKE(file);
	return id;
}

int shm_get(struct task *task, key_t key, uint64_t size, int flags)
{
	struct ipc_object *found;
	fiber_mutex_lock(&creating);
	int result = ipc_find_key(&segments, key, flags, &found);
	if (found)
		result = size > segment_of(found)->size ? -EINVAL : ipc_reopen(task, found, flags);
	else if (!result)
		result = create(task, key, size, flags);
	fiber_mutex_unlock(&creating);
	return result;
}

static void destroy_if_unused(struct segment *segment)
{
	if (segment->attached > 0 || !(segment->object.permissions.mode & SHM_DEST))
		return;
	ipc_remove(&segments, &segment->object);
	file_put(segment->file);
	mem_free(segment);
}

static void count_area(void *owner, int change)
{
	struct segment *segment = owner;
	segment->attached += (uint64_t)change;
	if (change < 0)
		segment->detached_at = ipc_now();
	destroy_if_unused(segment);
}

static long map_segment(struct task *task, struct segment *segment, struct map_request request)
{
	SCOPED_BACKING struct backing *backing = NULL;
	if (backing_from_file(segment->file, request.protection & ~PROT_EXEC, true, &backing) || !backing)
		return -ENOMEM;
	backing->forbidden = PROT_WRITE & ~request.protection;
	backing->count_area = count_area;
	backing->owner = segment;
	request.backing = backing;
	request.length = segment->size;
	long address = memory_map(task, &request);
	if (address < 0)
		return address == -EEXIST ? -EINVAL : address;
	segment->attached_at = ipc_now();
	segment->last_user = task->process->pid;
	return address;
}

long shm_attach(struct task *task, int id, uint64_t address, int flags)
{
	if ((!is_page_aligned(address) && !(flags & SHM_RND)) || (!page_down(address) && (flags & SHM_REMAP)))
		return -EINVAL;
	struct map_request request = {
		.address = page_down(address),
		.protection = PROT_READ | (flags & SHM_RDONLY ? 0 : PROT_WRITE) |
			      (flags & SHM_EXEC ? PROT_EXEC : 0),
		.flags = MAP_SHARED,
	};
	if (address)
		request.flags |= flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
	int access = IPC_READ | (flags & SHM_RDONLY ? 0 : IPC_WRITE) | (flags & SHM_EXEC ? S_IXUSR : 0);
	struct ipc_object *object;
	int error = ipc_find(&segments, task, id, access, &object);
	if (error)
		return error;

	struct segment *segment = segment_of(object);
	segment->attached++;
	long result = map_segment(task, segment, request);
	segment->attached--;
	destroy_if_unused(segment);
	return result;
}

// The segment that the area maps, if it was attached at `address`.
static struct segment *attached_at(const struct area *area, uint64_t address)
{
	const struct backing *backing = area->is.backing;
	bool matches =
		backing && backing->count_area == count_area && area->is.start - area->is.offset == address;
	return matches ? backing->owner : NULL;
}

int shm_detach(struct task *task, uint64_t address)
{
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	struct area *area = is_page_aligned(address) ? area_find(mm, address) : NULL;
	while (area && !attached_at(area, address))
		area = area_next(area);
	if (!area)
		return -EINVAL;

	// Parts of it may have been unmapped, replaced or protected differently since.
	struct segment *segment = attached_at(area, address);
	uint64_t end = max_size(address + page_up(segment->size), area->is.end);
	int error = 0;
	segment->last_user = task->process->pid;
	segment->attached++;
	while (!error && area && area->is.start < end) {
		uint64_t next = area->is.end;
		if (attached_at(area, address) == segment)
			error = map_remove(task, area->is.start, next);
		area = area_find(mm, next);
	}
	count_area(segment, -1);
	return error;
}

// How much of it has been touched, as last seen.
static uint64_t resident_bytes(const struct segment *segment)
{
	return (uint64_t)file_inode(segment->file)->attributes.blocks * S_BLKSIZE;
}

static int report_info(struct task *task, int command, struct uaddr to)
{
	struct shminfo limits = {.shmmax = IPC_SHMMAX,
				 .shmmin = 1,
				 .shmmni = IPC_SHMMNI,
				 .shmseg = IPC_SHMMNI,
				 .shmall = IPC_SHMALL};
	struct shm_info usage;
	memset(&usage, 0, sizeof(usage));
	usage.used_ids = (int)segments.count;
	size_t slot = 0;
	for (struct ipc_object *object; (object = ipc_next(&segments, &slot));) {
		usage.shm_tot += page_up(segment_of(object)->size) / GUEST_PAGE_SIZE;
		usage.shm_rss += resident_bytes(segment_of(object)) / GUEST_PAGE_SIZE;
	}
	int error = command == IPC_INFO ? copy_to_user(task, to, &limits, sizeof(limits))
					: copy_to_user(task, to, &usage, sizeof(usage));
	return error ? error : ipc_last_slot(&segments);
}

static int report_status(struct task *task, int id, int command, struct uaddr to)
{
	struct ipc_object *object;
	int error = ipc_find_for_status(&segments, task, id, command, &object);
	if (error)
		return error;
	const struct segment *segment = segment_of(object);
	struct shmid_ds status;
	memset(&status, 0, sizeof(status));
	memcpy(&status.shm_perm, &object->permissions, sizeof(status.shm_perm));
	status.shm_segsz = segment->size;
	status.shm_atime = segment->attached_at;
	status.shm_dtime = segment->detached_at;
	status.shm_ctime = object->changed;
	status.shm_cpid = segment->creator;
	status.shm_lpid = segment->last_user;
	status.shm_nattch = segment->attached;
	error = copy_to_user(task, to, &status, sizeof(status));
	return error || command == IPC_STAT ? error : object->id;
}

static int set_status(struct task *task, int id, struct uaddr from)
{
	struct shmid_ds wanted;
	struct ipc_object *object;
	int error = copy_from_user(task, &wanted, from, sizeof(wanted));
	if (!error)
		error = ipc_find_owned(&segments, task, id, &object);
	return error ? error : ipc_set_permissions(object, &wanted.shm_perm);
}

static int set_locked(struct task *task, int id, bool locked)
{
	struct ipc_object *object;
	int error = ipc_find(&segments, task, id, 0, &object);
	if (error)
		return error;
	if ((!ipc_is_owner(task, object) && !task_capable(task, CAP_IPC_LOCK)) ||
	    (locked && !placement_may_lock(task, 1)))
		return -EPERM;
	if (locked && !placement_may_lock(task, segment_of(object)->size))
		return -ENOMEM;
	object->permissions.mode = (object->permissions.mode & ~SHM_LOCKED) | (locked ? SHM_LOCKED : 0);
	return 0;
}

static int mark_for_removal(struct task *task, int id)
{
	struct ipc_object *object;
	int error = ipc_find_owned(&segments, task, id, &object);
	if (error)
		return error;
	object->permissions.mode |= SHM_DEST;
	ipc_forget_key(&segments, object);
	destroy_if_unused(segment_of(object));
	return 0;
}

int shm_control(struct task *task, int id, int command, struct uaddr argument)
{
	if (id < 0)
		return -EINVAL;
	switch (command) {
	case IPC_INFO:
	case SHM_INFO:
		return report_info(task, command, argument);
	case IPC_STAT:
	case SHM_STAT:
	case SHM_STAT_ANY:
		return report_status(task, id, command, argument);
	case IPC_SET:
		return set_status(task, id, argument);
	case IPC_RMID:
		return mark_for_removal(task, id);
	case SHM_LOCK:
	case SHM_UNLOCK:
		return set_locked(task, id, command == SHM_LOCK);
	default:
		return -EINVAL;
	}
}

void shm_report(struct buffer *out)
{
	buffer_add_text(
		out, "       key      shmid perms                  size  cpid  lpid nattch   uid   gid  cuid"
		     "  cgid      atime      dtime      ctime                   rss                  swap\n");
	size_t slot = 0;
	for (struct ipc_object *object; (object = ipc_next(&segments, &slot));) {
		const struct segment *segment = segment_of(object);
		const struct ipc_perm *who = &object->permissions;
		buffer_printf(
			out,
			"%10d %10d  %4o %21lu %5d %5d  %5lu %5u %5u %5u %5u %10ld %10ld %10ld %21lu %21d\n",
			who->__key, object->id, who->mode, segment->size, segment->creator,
			segment->last_user, segment->attached, who->uid, who->gid, who->cuid, who->cgid,
			segment->attached_at, segment->detached_at, object->changed, resident_bytes(segment),
			0);
	}
}
