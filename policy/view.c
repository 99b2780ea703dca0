#include "policy/view.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "policy/path.h"

const struct view_entry *view_find(const struct view *view, const char *path)
{
	for (size_t i = view->count; i-- > 0;)
		if (path_below(path, view->entries[i].at))
			return &view->entries[i];
	return NULL;
}

bool view_leads_through(const struct view *view, const char *path)
{
	for (size_t i = 0; i < view->count; i++) {
		const char *rest = path_below(view->entries[i].at, path);
		if (rest && *rest)
			return true;
	}
	return false;
}

static void entry_free(struct view_entry *entry)
{
	mem_free((char *)entry->at);
	mem_free((char *)entry->text);
}

int view_put(struct view *view, const struct view_entry *entry)
{
	struct view_entry copy = *entry;
	copy.at = mem_strdup(entry->at);
	copy.text = mem_strdup(entry->text ? entry->text : "");
	if (!copy.at || !copy.text || array_reserve(&view->entries, view->count + 1, sizeof(copy)) < 0) {
		entry_free(&copy);
		return -ENOMEM;
	}
	size_t place = view->count;
	while (place > 0 && strcmp(view->entries[place - 1].at, copy.at) >= 0)
		place--;
	struct view_entry *slot = &view->entries[place];
	if (place < view->count && strcmp(slot->at, copy.at) == 0)
		entry_free(slot);
	else
		memmove(slot + 1, slot, (view->count++ - place) * sizeof(copy));
	*slot = copy;
	return 0;
}

void view_remove_below(struct view *view, const char *path)
{
	size_t kept = 0;
	for (size_t i = 0; i < view->count; i++) {
		if (path_below(view->entries[i].at, path))
			entry_free(&view->entries[i]);
		else
			view->entries[kept++] = view->entries[i];
	}
	view->count = kept;
}

void view_encode(const struct view *view, struct buffer *out)
{
	buffer_add_u32(out, (uint32_t)view->count);
	for (size_t i = 0; i < view->count; i++) {
		const struct view_entry *entry = &view->entries[i];
		buffer_add_u8(out, (uint8_t)entry->kind);
		buffer_add_string(out, entry->at);
		buffer_add_string(out, entry->text);
		buffer_add_u32(out, entry->grant);
		buffer_add_u32(out, entry->mode);
		buffer_add_u32(out, entry->uid);
		buffer_add_u32(out, entry->gid);
		buffer_add_u64(out, entry->size);
		buffer_add_u8(out, entry->copies_up);
		buffer_add_u8(out, entry->obeys_set_id);
		buffer_add_u8(out, entry->is_system);
		buffer_add_u8(out, entry->is_home);
		buffer_add_u8(out, entry->is_folder);
		buffer_add_u8(out, entry->writable);
		buffer_add_u8(out, entry->noexec);
	}
}

static int decode_entry(struct cursor *cursor, struct view *view)
{
	struct view_entry entry;
	entry.kind = cursor_u8(cursor);
	entry.at = cursor_string(cursor);
	entry.text = cursor_string(cursor);
	entry.grant = cursor_u32(cursor);
	entry.mode = cursor_u32(cursor);
	entry.uid = cursor_u32(cursor);
	entry.gid = cursor_u32(cursor);
	entry.size = cursor_u64(cursor);
	entry.copies_up = cursor_u8(cursor);
	entry.obeys_set_id = cursor_u8(cursor);
	entry.is_system = cursor_u8(cursor);
	entry.is_home = cursor_u8(cursor);
	entry.is_folder = cursor_u8(cursor);
	entry.writable = cursor_u8(cursor);
	entry.noexec = cursor_u8(cursor);
	if (cursor->failed || entry.kind > VIEW_READ_ONLY || entry.at[0] != '/')
		return -EPROTO;
	return view_put(view, &entry);
}

int view_decode(struct cursor *cursor, struct view *out)
{
	struct view view = {0};
	uint32_t left = cursor_u32(cursor);
	int error = cursor->failed ? -EPROTO : 0;
	for (; left > 0 && error == 0; left--)
		error = decode_entry(cursor, &view);
	if (error < 0)
		view_free(&view);
	else
		*out = view;
	return error;
}

void view_free(struct view *view)
{
	for (size_t i = 0; i < view->count; i++)
		entry_free(&view->entries[i]);
	mem_free(view->entries);
	*view = (struct view){0};
}
