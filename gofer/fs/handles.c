#include "gofer/fs/handles.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/io.h"

struct handle_slot {
	struct handle handle; // its descriptor is -1 while the slot is free
	uint32_t generation;
	uint32_t next_free;
	uint64_t listing_bytes;
};

static int add_free_slot(struct handles *handles)
{
	if (handles->count == MAX_HANDLES)
		return -ENFILE;
	if (handles->count == handles->capacity) {
		uint32_t capacity = (uint32_t)max_size(16, (size_t)handles->capacity * 2);
		struct handle_slot *slots = mem_resize(handles->slots, capacity * sizeof *slots);
		if (!slots)
			return -ENOMEM;
		handles->slots = slots;
		handles->capacity = capacity;
	}
	handles->slots[handles->count] = (struct handle_slot){.handle.fd = -1};
	handles->first_free = ++handles->count;
	return 0;
}

static struct handle_slot *find_slot(struct handles *handles, uint64_t number)
{
	uint32_t index = (uint32_t)number - 1;
	if (index >= handles->count)
		return NULL;
	struct handle_slot *slot = &handles->slots[index];
	return slot->handle.fd >= 0 && slot->generation == number >> 32 ? slot : NULL;
}

int handles_add(struct handles *handles, struct handle handle, uint64_t *number)
{
	struct fs_attributes listing = {0};
	int error = handle.is_listing ? fs_attributes_of(handle.fd, &listing) : 0;
	pthread_mutex_lock(&handles->lock);
	if (handle.is_listing && handles->listing_bytes >= MAX_LISTING_BYTES)
		error = -ENOMEM;
	if (!error && !handles->first_free)
		error = add_free_slot(handles);
	if (!error) {
		struct handle_slot *slot = &handles->slots[handles->first_free - 1];
		*number = (uint64_t)slot->generation << 32 | handles->first_free;
		slot->handle = handle;
		slot->listing_bytes = listing.size;
		handles->listing_bytes += listing.size;
		handles->first_free = slot->next_free;
	}
	pthread_mutex_unlock(&handles->lock);
	if (error)
		host_close(&handle.fd);
	return error;
}

int handles_get(struct handles *handles, uint64_t number, struct handle *out)
{
	pthread_mutex_lock(&handles->lock);
	struct handle_slot *slot = find_slot(handles, number);
	int fd = slot ? (int)host_result(fcntl(slot->handle.fd, F_DUPFD_CLOEXEC, 0)) : -EBADF;
	if (slot && fd >= 0) {
		*out = slot->handle;
		out->fd = fd;
	}
	pthread_mutex_unlock(&handles->lock);
	return fd < 0 ? fd : 0;
}

void handles_mark_named(struct handles *handles, uint64_t number)
{
	pthread_mutex_lock(&handles->lock);
	struct handle_slot *slot = find_slot(handles, number);
	if (slot)
		slot->handle.unnamed = false;
	pthread_mutex_unlock(&handles->lock);
}

void handles_remove(struct handles *handles, uint64_t number)
{
	int fd = -1;
	pthread_mutex_lock(&handles->lock);
	struct handle_slot *slot = find_slot(handles, number);
	if (slot) {
		fd = take_fd(&slot->handle.fd);
		slot->generation++;
		handles->listing_bytes -= slot->listing_bytes;
		slot->next_free = handles->first_free;
		handles->first_free = (uint32_t)number;
	}
	pthread_mutex_unlock(&handles->lock);
	host_close(&fd); // can be slow, so not under the lock
}

void handles_free(struct handles *handles)
{
	for (uint32_t i = 0; i < handles->count; i++)
		host_close(&handles->slots[i].handle.fd);
	mem_free(handles->slots);
}
