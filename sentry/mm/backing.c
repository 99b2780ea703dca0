#include "sentry/mm/backing.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "sentry/vfs/file.h"

int backing_from_file(struct file *file, int protection, bool shared, struct backing **out)
{
	if (!file_is_readable(file) || (shared && (protection & PROT_WRITE) && !file_is_writable(file)))
		return -EACCES;
	struct mapping_source source = {0};
	int error = file_mmap(file, protection, shared, &source);
	if (error)
		return error;
	if (source.host_fd < 0) {
		*out = NULL;
		return 0;
	}
	if (source.no_exec && (protection & PROT_EXEC))
		return -EPERM;

	struct backing *backing = mem_alloc(sizeof(*backing));
	if (!backing)
		return -ENOMEM;
	bool read_only = shared && !(source.may_write_shared && file_is_writable(file));
	*backing = (struct backing){
		.ref = REF_ONE,
		.file = file_get(file),
		.host_fd = source.host_fd,
		.identity = source.identity,
		.forbidden = (read_only ? PROT_WRITE : 0) | (source.no_exec ? PROT_EXEC : 0),
	};
	if (protection & backing->forbidden) {
		backing_put(backing);
		return -EACCES;
	}
	*out = backing;
	return 0;
}

struct backing *backing_create_anonymous(void)
{
	static uint64_t last_inode;
	struct backing *backing = mem_alloc(sizeof(*backing));
	if (backing)
		*backing = (struct backing){.ref = REF_ONE,
					    .host_fd = -1,
					    .identity = backing,
					    .name = "/dev/zero (deleted)",
					    .inode = ++last_inode};
	return backing;
}

struct backing *backing_get(struct backing *backing)
{
	if (backing)
		ref_get(&backing->ref);
	return backing;
}

void backing_put(struct backing *backing)
{
	if (!backing || !ref_put(&backing->ref))
		return;
	file_put(backing->file);
	mem_free(backing);
}
