#include "run/changes/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd_alias.h"
#include "base/host.h"
#include "policy/path.h"
#include "run/changes/disk.h"
#include "run/changes/flush.h"

// Beside an object whose owner may read it only because we said so.
#define UNREADABLE_SUFFIX ".unreadable"

// In the order in which they are removed.
static const char *const own_names[] = {CHANGES_JOURNAL, CHANGES_NEW_JOURNAL, CHANGES_APPLYING,
					CHANGES_RULES,   CHANGES_OBJECTS,     CHANGES_JOB};

static struct object_name name_with(uint64_t object, const char *suffix)
{
	struct object_name name;
	snprintf(name.text, sizeof(name.text), "%" PRIu64 "%s", object, suffix);
	return name;
}

struct object_name store_name(uint64_t object)
{
	return name_with(object, "");
}

int store_stamp(const struct change_set *set, uint64_t object, struct host_stamp *out)
{
	int error = set->objects < 0 ? -EPROTO : disk_stamp(set->objects, store_name(object).text, out);
	if (error < 0 || !out->mode)
		return error < 0 ? error : -EPROTO;
	if (faccessat(set->objects, name_with(object, UNREADABLE_SUFFIX).text, F_OK, AT_SYMLINK_NOFOLLOW) ==
	    0)
		out->mode &= ~(uint32_t)S_IRUSR;
	return 0;
}

int store_make_readable(const struct change_set *set, uint64_t object)
{
	SCOPED_FD int file = disk_open(set->objects, store_name(object).text, O_PATH);
	struct stat status;
	if (file < 0 || fstat(file, &status) < 0)
		return file < 0 ? file : host_error();
	if (status.st_mode & S_IRUSR || geteuid() == 0)
		return 0;
	// With another name, it could be any file of the user's.
	if (!S_ISDIR(status.st_mode) && status.st_nlink > 1)
		return -EACCES;
	int error = disk_write(set->objects, name_with(object, UNREADABLE_SUFFIX).text, &(struct buffer){0});
	if (error < 0 && error != -EEXIST)
		return error;
	return (int)host_result(chmod(fd_alias_of(file).text, (status.st_mode & ALLPERMS) | S_IRUSR));
}

int store_find_free_number(const struct change_set *set, uint64_t *out)
{
	SCOPED_STRINGS struct strings names = {0};
	int error = disk_list(set->objects, "", &names);
	*out = 1;
	for (size_t i = 0; i < names.count; i++)
		*out = max_size(*out, strtoull(names.items[i], NULL, 10) + 1);
	return error;
}

static void start_record(struct buffer *out, enum record_kind kind, const struct replayed_grant *grant,
			 const char *path)
{
	buffer_add_u8(out, (uint8_t)kind);
	buffer_add_u32(out, grant->number);
	buffer_add_string(out, path);
}

static void add_records(const struct change_set *set, const struct change *change, struct buffer *out)
{
	const char *path = path_below(change->path, change->grant->path);
	struct host_stamp before = change->before;
	before.object = 0;
	start_record(out, RECORD_SEEN, change->grant, path);
	buffer_add(out, &before, sizeof(before));

	// What lies in a folder that goes needs no entry, and neither does a folder that only leads on.
	const struct change *parent = change_parent(set, change);
	if ((parent && !S_ISDIR(parent->after.mode)) || (change->after.mode && !change->object))
		return;
	enum entry_kind kind =
		S_ISDIR(change->after.mode) && S_ISDIR(change->before.mode) ? ENTRY_MERGED : ENTRY_STORED;
	start_record(out, RECORD_SET, change->grant, path);
	buffer_add_u8(out, (uint8_t)(change->after.mode ? kind : ENTRY_REMOVED));
	buffer_add_u64(out, change->after.mode ? change->object : 0);
	buffer_add_string(out, "");
}

static int add_own_path(const struct change_set *set, const char *name, struct strings *out)
{
	return strings_adopt(out, path_clean(set->path, name));
}

int store_flush(const struct change_set *set)
{
	SCOPED_STRINGS struct strings paths = {0};
	int error = add_own_path(set, ".", &paths);
	if (error == 0)
		error = add_own_path(set, "..", &paths);
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(own_names); i++)
		error = add_own_path(set, own_names[i], &paths);
	changes_for_each(change, set)
	{
		if (error == 0 && change->object)
			error = strings_adopt(&paths, mem_printf("%s/" CHANGES_OBJECTS "/%s", set->path,
								 store_name(change->object).text));
	}
	return error < 0 ? error : flush_paths(&paths);
}

int store_write_journal(const struct change_set *set)
{
	SCOPED_BUFFER struct buffer records = {0};
	list_for_each(grant, &set->grants, struct replayed_grant, node) {
		start_record(&records, RECORD_GRANT, grant, grant->path);
		buffer_add_u8(&records, grant->is_folder);
		buffer_add_u8(&records, grant->is_staged);
	}
	changes_for_each(change, set) add_records(set, change, &records);
	if (records.failed || records.length > CHANGES_MAX_JOURNAL - KIB)
		return records.failed ? -ENOMEM : -EFBIG;

	SCOPED_BUFFER struct buffer journal = {0};
	buffer_add_text(&journal, CHANGES_MAGIC);
	buffer_add_u32(&journal, CHANGES_VERSION);
	buffer_add_blob(&journal, records.data, records.length);
	unlinkat(set->folder, CHANGES_NEW_JOURNAL, 0);
	int error = disk_write(set->folder, CHANGES_NEW_JOURNAL, &journal);
	if (error == 0)
		error = store_flush(set);
	if (error == 0)
		error = (int)host_result(
			renameat(set->folder, CHANGES_NEW_JOURNAL, set->folder, CHANGES_JOURNAL));
	return error < 0 ? error : flush_descriptor(set->folder);
}

int store_check_names(int folder)
{
	SCOPED_STRINGS struct strings names = {0};
	int error = disk_list(folder, "", &names);
	size_t known = 0;
	for (size_t i = 0; i < names.count; i++)
		for (size_t j = 0; j < ARRAY_SIZE(own_names); j++)
			known += strcmp(names.items[i], own_names[j]) == 0;
	return error == 0 && known < names.count ? -ENOTEMPTY : error;
}

static int remove_name(int folder, const char *name)
{
	int error = (int)host_result(unlinkat(folder, name, 0));
	if (error == -EISDIR)
		error = (int)host_result(unlinkat(folder, name, AT_REMOVEDIR));
	return error == -ENOENT ? 0 : error;
}

static int remove_objects(int folder)
{
	SCOPED_FD int objects = disk_open(folder, CHANGES_OBJECTS, O_PATH | O_DIRECTORY);
	SCOPED_STRINGS struct strings names = {0};
	int error = objects < 0 ? 0 : disk_list(objects, "", &names);
	for (size_t i = 0; error == 0 && i < names.count; i++)
		if (names.items[i][0] >= '0' && names.items[i][0] <= '9')
			error = remove_name(objects, names.items[i]);
	return error;
}

int store_empty(int folder)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(own_names); i++) {
		if (strcmp(own_names[i], CHANGES_OBJECTS) == 0)
			error = remove_objects(folder);
		if (error == 0)
			error = remove_name(folder, own_names[i]);
	}
	return error;
}

int store_empty_in_order(int folder)
{
	int error = remove_name(folder, CHANGES_JOURNAL);
	if (error == 0)
		error = flush_descriptor(folder);
	return error < 0 ? error : store_empty(folder);
}
