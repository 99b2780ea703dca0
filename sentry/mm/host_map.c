#include "sentry/mm/host_map.h"

#include <sys/mman.h>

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

int host_map_apply(struct context *context, const struct memory_change *changes, size_t count)
{
	return count ? context_change_memory(context, changes, count, NULL) : 0;
}
