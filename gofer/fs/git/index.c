// An index does not say how long its hashes are, and the settings that do may change. So it is read both
// ways, each time as leniently as git reads it.
#include "gofer/fs/git/index.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "gofer/fs/tree.h"
#include "policy/glob.h"

#define SIGNATURE "DIRC"
#define HEADER_SIZE 12
#define MODE_OFFSET 24
#define STATUS_SIZE 40
#define FLAG_EXTENDED 0x4000
#define KNOWN_EXTENDED_FLAGS 0x6000
#define LONG_NAME 0xfff
#define COMPRESSED_VERSION 4
// The table of the places from which git's threads start to read entries.
#define OFFSET_TABLE "IEOT"

// Git would end with an error here, before it did anything.
#define FATAL 1

static const size_t hash_sizes[] = {20, 32};

struct reader {
	const struct buffer *index;
	size_t hash_size;
	git_index_visitor *visit;
	void *context;
	uint32_t version;
	size_t entries_left; // before it is too much work
	struct buffer name;
};

static void reader_free(struct reader *reader)
{
	buffer_free(&reader->name);
}
#define SCOPED_READER __attribute__((cleanup(reader_free)))

static struct cursor cursor_from(const struct buffer *index, size_t offset)
{
	struct cursor cursor = cursor_over(index->data, index->length);
	cursor_take(&cursor, offset);
	return cursor;
}

static uint64_t read_number(struct cursor *cursor)
{
	uint8_t byte = cursor_u8(cursor);
	uint64_t number = byte & 0x7f;
	while (byte & 0x80) {
		byte = cursor_u8(cursor);
		number = (number + 1) << 7 | (byte & 0x7f);
	}
	return number;
}

// Adds the rest of the name and the byte after it, which should be a NUL, as far as the file has them.
static void read_name(struct reader *reader, struct cursor *cursor, size_t size)
{
	buffer_add(&reader->name, cursor->at, min_size(size, cursor->left));
	cursor_take(cursor, size);
}

static int read_entry(struct reader *reader, struct cursor *cursor, size_t *last_length, bool is_first)
{
	const uint8_t *start = cursor->at;
	cursor_take(cursor, MODE_OFFSET);
	mode_t mode = be32toh(cursor_u32(cursor));
	cursor_take(cursor, STATUS_SIZE - MODE_OFFSET - sizeof(uint32_t) + reader->hash_size);
	uint16_t flags = be16toh(cursor_u16(cursor));
	if ((flags & FLAG_EXTENDED) && (be16toh(cursor_u16(cursor)) & ~KNOWN_EXTENDED_FLAGS))
		return FATAL;
	bool is_compressed = reader->version == COMPRESSED_VERSION;
	uint64_t dropped = is_compressed ? read_number(cursor) : 0;
	if (cursor->failed)
		return 0;
	if (!is_first && dropped > *last_length)
		return FATAL;
	size_t kept = is_compressed && !is_first ? *last_length - dropped : 0, length = flags & LONG_NAME;
	if (length == LONG_NAME)
		length = kept + strnlen((const char *)cursor->at, cursor->left);
	if (length + 1 < kept)
		return FATAL;
	buffer_truncate(&reader->name, kept);
	read_name(reader, cursor, length + 1 - kept);
	*last_length = length;
	if (!is_compressed && !cursor->failed)
		cursor_take(cursor, -(size_t)(cursor->at - start) % 8);
	const char *name = buffer_text(&reader->name);
	bool is_well_formed = (S_ISREG(mode) || S_ISLNK(mode)) && strlen(name) == length;
	return reader->name.failed ? -ENOMEM : reader->visit(reader->context, name, mode, is_well_formed);
}

static int read_entries(struct reader *reader, size_t offset, uint32_t count)
{
	struct cursor cursor = cursor_from(reader->index, offset);
	size_t last_length = 0;
	int result = 0;
	for (uint32_t i = 0; i < count && !result && !cursor.failed; i++)
		result = reader->entries_left-- ? read_entry(reader, &cursor, &last_length, i == 0) : -E2BIG;
	return result;
}

static int read_in_order(struct reader *reader)
{
	struct cursor header = cursor_from(reader->index, strlen(SIGNATURE));
	reader->version = be32toh(cursor_u32(&header));
	reader->entries_left = reader->index->length / 16;
	return read_entries(reader, HEADER_SIZE, be32toh(cursor_u32(&header)));
}

// Whatever looks like such a table counts as one.
static int read_by_table(struct reader *reader, const char *table)
{
	struct cursor cursor = cursor_from(reader->index, (size_t)(table - reader->index->data));
	cursor_take(&cursor, strlen(OFFSET_TABLE));
	uint32_t blocks = (be32toh(cursor_u32(&cursor)) - sizeof(uint32_t)) / (2 * sizeof(uint32_t));
	if (be32toh(cursor_u32(&cursor)) != 1)
		return 0;
	int result = 0;
	for (; blocks && !result && !cursor.failed; blocks--) {
		uint32_t offset = be32toh(cursor_u32(&cursor)), count = be32toh(cursor_u32(&cursor));
		result = reader->entries_left-- ? read_entries(reader, offset, count) : -E2BIG;
	}
	return result;
}

static bool is_index(const struct buffer *index)
{
	return index->length >= HEADER_SIZE && memcmp(index->data, SIGNATURE, strlen(SIGNATURE)) == 0;
}

int git_index_visit(const struct buffer *index, git_index_visitor *visit, void *context)
{
	for (size_t i = 0; is_index(index) && i < ARRAY_SIZE(hash_sizes); i++) {
		SCOPED_READER struct reader reader = {index, hash_sizes[i], .visit = visit,
						      .context = context};
		int result = read_in_order(&reader);
		if (result < 0 && result != -E2BIG)
			return result;
	}
	return 0;
}

static bool leads_astray(const char *name)
{
	for (const char *part = name; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");
		bool may_be_git = part[0] == '.' || (uint8_t)part[0] >= 0x80;
		if ((length == 2 && part[0] == '.' && part[1] == '.') ||
		    (may_be_git && glob_same_name(part, length, ".git", strlen(".git"))))
			return true;
		part += length;
	}
	return false;
}

// Read with the wrong length of hash, about one honest index in a thousand shows the tail of a name, from a
// slash on. Such a path does harm only if the host has its first folder.
static bool starts_on_host(const char *name)
{
	name += strspn(name, "/");
	SCOPED_MEM char *first = mem_printf("/%.*s", (int)strcspn(name, "/"), name);
	struct fs_attributes file;
	return *name && (!first || tree_stat(AT_FDCWD, first, &file) == 0);
}

static int judge_entry(void *context, const char *name, mode_t mode, bool is_well_formed)
{
	bool *is_astray = context;
	*is_astray |= leads_astray(name) || (name[0] == '/' && (is_well_formed || starts_on_host(name)));
	return 0;
}

// Of one reading. It leaves the reader ready for the next.
static bool was_harmless(const struct reader *reader, int result)
{
	bool *is_astray = reader->context, is_harmless = result == FATAL || (!result && !*is_astray);
	*is_astray = false;
	return is_harmless;
}

bool git_index_is_harmless(const struct buffer *index)
{
	if (!is_index(index))
		return true;
	bool is_understood = false, is_astray = false;
	for (size_t i = 0; i < ARRAY_SIZE(hash_sizes); i++) {
		SCOPED_READER struct reader reader = {index, hash_sizes[i], .visit = judge_entry,
						      .context = &is_astray};
		int result = read_in_order(&reader);
		is_understood |= result == 0 && reader.version <= COMPRESSED_VERSION;
		bool is_harmless = was_harmless(&reader, result);
		const char *table = index->data, *end = table + index->length;
		while (is_harmless &&
		       (table = memmem(table, (size_t)(end - table), OFFSET_TABLE, strlen(OFFSET_TABLE))))
			is_harmless = was_harmless(&reader, read_by_table(&reader, table++));
		if (!is_harmless)
			return false;
	}
	return is_understood;
}
