#include "sentry/mm/host_map.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/mm/backing.h"

// The processor can read whatever it can write, and so must the Sentry's copies, which go by the host's
// flags.
static int host_protection(int protection)
{
	return protection & PROT_WRITE ? protection | PROT_READ : protection;
}

struct memory_change host_map_change(const struct mapping *mapping, bool populate)
{
	int fd = mapping->backing ? mapping->backing->host_fd : -1;
	return (struct memory_change){
		.kind = MEMORY_MAP,
		.address = mapping->start,
		.length = mapping_length(mapping),
		.protection = host_protection(mapping->protection),
		.flags = (mapping->flags & AREA_SHARED ? MAP_SHARED : MAP_PRIVATE) |
			 (mapping->flags & (AREA_NO_RESERVE | AREA_GROWS_DOWN) ? MAP_NORESERVE : 0) |
			 (fd < 0 ? MAP_ANONYMOUS : 0) | (populate ? MAP_POPULATE : 0),
		.fd = fd,
		.offset = fd < 0 ? 0 : mapping->offset,
	};
}

struct memory_change host_map_protect(uint64_t start, uint64_t end, int protection)
{
	return (struct memory_change){.kind = MEMORY_PROTECT,
				      .address = start,
				      .length = end - start,
				      .protection = host_protection(protection)};
}

struct memory_change host_map_advice(uint64_t start, uint64_t end, int advice)
{
	return (struct memory_change){
		.kind = MEMORY_ADVISE, .address = start, .length = end - start, .flags = advice};
}

// Stops early at the end of the file, so that the copy ends where the original does.
static int copy_range(int to, int from, off_t offset, uint64_t length)
{
	long moved = 1;
	host_call_begin();
	while (length > 0 && (moved = host_result(sendfile(to, from, &offset, length))) > 0)
		length -= (uint64_t)moved;
	host_call_end();
	return moved < 0 ? (int)moved : 0;
}

static int map_copy(struct context *context, struct memory_change change)
{
	SCOPED_FD int copy = (int)host_result(memfd_create("code", MFD_CLOEXEC));
	if (copy < 0 || copy_range(copy, change.fd, (off_t)change.offset, change.length) < 0)
		return -ENOMEM;
	change.fd = copy;
	change.offset = 0;
	return context_change_memory(context, &change, 1, NULL);
}

static bool maps_private_code(const struct memory_change *change)
{
	return change->kind == MEMORY_MAP && (change->protection & PROT_EXEC) &&
	       !(change->flags & (MAP_SHARED | MAP_ANONYMOUS));
}

int host_map_apply(struct context *context, const struct memory_change *changes, size_t count)
{
	while (count > 0) {
		size_t done = 0;
		int error = context_change_memory(context, changes, count, &done);
		if (error != -EPERM || done >= count || !maps_private_code(&changes[done]))
			return error;
		error = map_copy(context, changes[done]);
		if (error)
			return error;
		changes += done + 1;
		count -= done + 1;
	}
	return 0;
}
