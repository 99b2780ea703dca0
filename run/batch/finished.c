#include "run/batch/finished.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/log.h"
#include "run/batch/entry.h"

// The ids' texts follow the table.
struct slot {
	uint64_t hash, offset;
	uint64_t length;    // 0 in a free slot
	uint64_t unclaimed; // results
};

static int read_at(int fd, void *data, size_t size, uint64_t offset)
{
	long got = host_result(pread(fd, data, size, (off_t)offset));
	return got == (long)size ? 0 : got < 0 ? (int)got : -EIO;
}

static int write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	long put = host_result(pwrite(fd, data, size, (off_t)offset));
	return put == (long)size ? 0 : put < 0 ? (int)put : -ENOSPC;
}

// Gives 1 if the text is there, and else 0 with the index of the free slot that it would take.
static int find(const struct finished_ids *ids, const struct buffer *text, uint64_t *index)
{
	SCOPED_MEM char *other = text->failed ? NULL : mem_alloc_raw(text->length);
	if (!other)
		return -ENOMEM;
	uint64_t hash = hash_bytes(text->data, text->length, 0);
	for (uint64_t probes = 0; probes < ids->slots; probes++) {
		struct slot slot;
		*index = (hash % ids->slots + probes) % ids->slots;
		int error = read_at(ids->fd, &slot, sizeof(slot), *index * sizeof(slot));
		if (error < 0 || slot.length == 0)
			return error;
		if (slot.hash != hash || slot.length != text->length)
			continue;
		error = read_at(ids->fd, other, text->length, slot.offset);
		if (error < 0 || memcmp(other, text->data, text->length) == 0)
			return error < 0 ? error : 1;
	}
	return -ENOSPC;
}

// Gives 0 if there is none to take away.
static int count_result(const struct finished_ids *ids, uint64_t index, bool adds)
{
	struct slot slot;
	int error = read_at(ids->fd, &slot, sizeof(slot), index * sizeof(slot));
	if (error < 0 || (!adds && !slot.unclaimed))
		return error;
	slot.unclaimed = adds ? slot.unclaimed + 1 : slot.unclaimed - 1;
	error = write_at(ids->fd, &slot, sizeof(slot), index * sizeof(slot));
	return error < 0 ? error : 1;
}

int finished_ids_claim(const struct finished_ids *ids, const json_t *id)
{
	if (ids->fd < 0 || !id)
		return ID_NEW;
	SCOPED_BUFFER struct buffer text = {0};
	json_add_to(&text, id);
	uint64_t index;
	int found = find(ids, &text, &index);
	if (found <= 0)
		return found < 0 ? found : ID_NEW;
	found = count_result(ids, index, false);
	return found < 0 ? found : found ? ID_FINISHED : ID_REPEATED;
}

static int add(struct finished_ids *ids, const json_t *id)
{
	SCOPED_BUFFER struct buffer text = {0};
	json_add_to(&text, id);
	uint64_t index;
	int found = find(ids, &text, &index);
	if (found != 0)
		return found < 0 ? found : (int)min_i64(count_result(ids, index, true), 0);
	struct slot slot = {hash_bytes(text.data, text.length, 0), ids->size, text.length, 1};
	ids->size += text.length;
	int error = write_at(ids->fd, text.data, text.length, slot.offset);
	return error < 0 ? error : write_at(ids->fd, &slot, sizeof(slot), index * sizeof(slot));
}

static int create(struct finished_ids *ids, uint64_t count, struct failure *failure)
{
	const char *folder = getenv("TMPDIR");
	SCOPED_MEM char *path = mem_printf("%s/sentryrun-ids-XXXXXX", folder && *folder ? folder : "/tmp");
	if (!path)
		return out_of_memory(failure);
	ids->slots = 2 * count + 1;
	ids->size = ids->slots * sizeof(struct slot);
	ids->fd = mkostemp(path, O_CLOEXEC);
	if (ids->fd < 0 || unlink(path) < 0 || ftruncate(ids->fd, (off_t)ids->size) < 0)
		return refuse(failure, "cannot make a temporary file: %s; set TMPDIR",
			      strerror(-host_error()));
	return 0;
}

// A line that was cut short counts for nothing, so its job runs again.
static int add_line(struct finished_ids *ids, const struct line *line, bool *is_whole,
		    struct failure *failure)
{
	json_t *result = json_loadb(line->text, line->length, JSON_ALLOW_NUL, NULL);
	json_t *id = json_object_get(result, "id");
	int error = 0;
	*is_whole = result;
	if (result ? !id || !json_object_get(result, "status") : line->text[0] != '{')
		error = refuse(failure, "line %" PRIu64 " is not a result of a batch", line->number);
	else if (result && (error = add(ids, id)) < 0)
		failure_set(failure, "cannot note its ids: %s", strerror(-error));
	json_decref(result);
	return error;
}

// So that the next result starts a line of its own. `torn` is the length of an unfinished last line.
static int mend_end(int fd, size_t torn)
{
	struct stat earlier, output;
	char last = '\n';
	if (fstat(fd, &earlier) < 0 || fstat(STDOUT_FILENO, &output) < 0 || earlier.st_dev != output.st_dev ||
	    earlier.st_ino != output.st_ino || earlier.st_size == 0)
		return 0;
	int error = read_at(fd, &last, 1, (uint64_t)earlier.st_size - 1);
	if (error == 0 && last != '\n' && torn)
		error = (int)host_result(ftruncate(STDOUT_FILENO, earlier.st_size - (off_t)torn));
	lseek(STDOUT_FILENO, 0, SEEK_END);
	return error == 0 && last != '\n' && !torn ? host_write_all(STDOUT_FILENO, "\n", 1) : error;
}

static int load(struct finished_ids *ids, int fd, struct failure *failure)
{
	int64_t count = lines_count(fd);
	if (count < 0)
		return refuse(failure, "%s", count == -ESPIPE ? "not a regular file" : strerror((int)-count));
	int error = create(ids, (uint64_t)count, failure);
	SCOPED_LINE_READER struct line_reader reader = {fd, .is_unbounded = true};
	struct line line;
	size_t torn = 0;
	int got = 0;
	while (error == 0 && (got = line_reader_next(&reader, &line)) > 0) {
		bool is_whole;
		error = add_line(ids, &line, &is_whole, failure);
		torn = is_whole || reader.converter ? 0 : line.length;
	}
	if (error == 0 && (got < 0 || (got = mend_end(fd, torn)) < 0))
		return refuse(failure, "%s", strerror(-got));
	return error;
}

int finished_ids_load(struct finished_ids *ids, const char *path, struct failure *failure)
{
	SCOPED_FD int fd = (int)host_result(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
	if (fd == -ENOENT) {
		log_notice("--resume: there is no %s yet, so every job runs", escaped(path).text);
		return 0;
	}
	int error = fd < 0 ? refuse(failure, "%s", strerror(-fd)) : load(ids, fd, failure);
	if (error < 0)
		failure_prefix(failure, "--resume %s", escaped(path).text);
	return error;
}
