#include "sentry/mm/backing.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/mm/pager.h"
#include "sentry/vfs/file.h"

static struct backing *create_for(struct file *file, struct mapping_source *source)
{
	struct backing *backing = mem_alloc(sizeof(*backing));
	if (backing)
		*backing = (struct backing){.ref = REF_ONE,
					    .file = file_get(file),
					    .host_fd = source->host_fd,
					    .pager = TAKE(source->pager),
					    .identity = source->identity,
					    .forbidden = source->no_exec ? PROT_EXEC : 0};
	return backing;
}

static void release_source(struct mapping_source *source)
{
	if (source->pager)
		source->pager->release(source->pager);
}
#define SCOPED_SOURCE __attribute__((cleanup(release_source)))

int backing_from_file(struct file *file, int protection, bool shared, struct backing **out)
{
	if (!file_is_readable(file) || (shared && (protection & PROT_WRITE) && !file_is_writable(file)))
		return -EACCES;
	SCOPED_SOURCE struct mapping_source source = {0};
	int error = file_mmap(file, protection, shared, &source);
	if (error)
		return error;
	bool anonymous = source.host_fd < 0;
	if (source.no_exec && !anonymous && (protection & PROT_EXEC))
		return -EPERM;
	bool read_only = shared && !((source.may_write_shared || anonymous) && file_is_writable(file));
	if (read_only && (protection & PROT_WRITE))
		return -EACCES;
	if (anonymous && !shared) {
		*out = NULL;
		return 0;
	}

	struct backing *backing = anonymous ? backing_create_anonymous() : create_for(file, &source);
	if (!backing)
		return -ENOMEM;
	backing->forbidden |= read_only ? PROT_WRITE : 0;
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

int backing_add_memory(struct backing *backing, uint64_t size)
{
	backing->owns_memory = true;
	backing->host_fd = memfd_create("shared", MFD_CLOEXEC);
	return backing->host_fd < 0 || ftruncate(backing->host_fd, (off_t)size) != 0 ? -ENOMEM : 0;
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
	if (backing->owns_memory)
		host_close(&backing->host_fd);
	if (backing->pager)
		backing->pager->release(backing->pager);
	file_put(backing->file);
	mem_free(backing);
}
