// Workload memory that rides in the mailbox: windows come with a syscall, delayed writes leave with the
// answer. The ranges are kept on our side, so a hostile stub can change only the bytes, which are its own
// anyway.
#include <string.h>

#include "platform/seccomp/seccomp.h"

static bool overlaps(const struct mailbox_range *range, uint64_t address, uint64_t size)
{
	return address < range->address + range->size && range->address < address + size;
}

static size_t record_size(size_t bytes)
{
	return sizeof(struct mailbox_range) + align_up(bytes, 8);
}

void riders_take_windows(struct seated_context *stub)
{
	size_t room = MAILBOX_WINDOW_BYTES;
	for (size_t i = 0; i < MAILBOX_WINDOWS; i++) {
		stub->windows[i].address = READ_ONCE(stub->mailbox->windows[i].address);
		stub->windows[i].size = min_size(READ_ONCE(stub->mailbox->windows[i].size), room);
		room -= stub->windows[i].size;
	}
}

size_t riders_peek(struct context *context, uint64_t address, void *data, size_t size)
{
	struct seated_context *stub = seated(context);
	const uint8_t *bytes = stub->mailbox->window_bytes;
	for (size_t i = 0; i < MAILBOX_WINDOWS; bytes += stub->windows[i++].size) {
		uint64_t offset = address - stub->windows[i].address;
		if (offset < stub->windows[i].size) {
			size = min_size(size, stub->windows[i].size - offset);
			memcpy(data, bytes + offset, size);
			return size;
		}
	}
	return 0;
}

void riders_forget_windows(struct context *context)
{
	memset(seated(context)->windows, 0, sizeof seated(context)->windows);
}

static void forget_writes(struct seated_context *stub)
{
	stub->write_count = stub->write_bytes = 0;
	list_remove(&stub->in_writers);
}

void riders_depart(struct seated_context *stub)
{
	stub->mailbox->write_bytes = (uint16_t)stub->write_bytes;
	forget_writes(stub);
	riders_forget_windows(&stub->context);
}

void *riders_content_room(struct context *context)
{
	struct seated_context *stub = seated(context);
	return stub->write_count ? NULL : stub->mailbox->writes;
}

bool riders_write_later(struct context *context, uint64_t address, const void *data, size_t size)
{
	struct seated_context *stub = seated(context);
	for (size_t i = 0; i < MAILBOX_WINDOWS; i++)
		if (overlaps(&stub->windows[i], address, size))
			riders_forget_windows(context);
	if (size > MAILBOX_WRITE_BYTES)
		return false;

	// A write that follows the last one extends it.
	size_t index = stub->write_count, start = stub->write_bytes;
	struct mailbox_range range = {address, 0};
	if (index && stub->writes[index - 1].address + stub->writes[index - 1].size == address) {
		range = stub->writes[--index];
		start -= record_size(range.size);
	}
	size_t end = start + record_size(range.size + size);
	if (index == MAX_DELAYED_WRITES || end > MAILBOX_WRITE_BYTES)
		return false;

	stub->mailbox->answers.content_size = 0;
	memcpy(stub->mailbox->writes + start + sizeof range + range.size, data, size);
	range.size += size;
	memcpy(stub->mailbox->writes + start, &range, sizeof range);
	stub->writes[index] = range;
	stub->write_count = index + 1;
	stub->write_bytes = end;
	if (!list_is_linked(&stub->in_writers))
		list_append(&seated_space(context->space)->writers, &stub->in_writers);
	return true;
}

static bool writes_to(const struct seated_context *stub, uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < stub->write_count; i++)
		if (overlaps(&stub->writes[i], address, size))
			return true;
	return false;
}

void riders_settle(struct space *space, uint64_t address, uint64_t size)
{
	list_for_each_safe(stub, &seated_space(space)->writers, struct seated_context, in_writers) {
		if (!writes_to(stub, address, size))
			continue;
		const uint8_t *record = stub->mailbox->writes;
		for (size_t i = 0; i < stub->write_count; record += record_size(stub->writes[i++].size))
			space_write_directly(space, stub->writes[i].address,
					     record + sizeof(struct mailbox_range), stub->writes[i].size);
		forget_writes(stub);
	}
}
