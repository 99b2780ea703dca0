#include "policy/container.h"

#include "base/alloc.h"

void container_free(struct container *container)
{
	if (!container)
		return;
	for (size_t i = 0; i < container->mount_count; i++) {
		mem_free(container->mounts[i].at);
		mem_free(container->mounts[i].source);
	}
	mem_free(container->mounts);
	mem_free(container->root);
	strings_free(&container->masked);
	strings_free(&container->read_only);
	mem_free(container->hostname);
	mem_free(container->domainname);
	mem_free(container);
}
