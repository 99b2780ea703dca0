#include "sentry/fs/gofer/identity.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/hash.h"

#define MAX_DEVICES 1024
// Enough for a change of owner over a whole image.
#define MAX_KEPT_FILES 1000000
#define SET_ID_BITS ((mode_t)(S_ISUID | S_ISGID))

struct kept {
	struct hash_node by_number;
	dev_t device;
	uint64_t number;
	nanos born;
	uid_t uid;
	gid_t gid;
	mode_t set_id;
};

static struct gofer_identity caller;
static struct hash_table kept_files;
static struct {
	uint64_t host;
	dev_t inside;
} devices[MAX_DEVICES];
static size_t device_count;

void identity_start(struct gofer_identity identity)
{
	caller = identity;
}

dev_t identity_device(uint64_t host_device)
{
	for (size_t i = 0; i < device_count; i++) {
		if (devices[i].host == host_device)
			return devices[i].inside;
	}
	if (device_count < MAX_DEVICES) {
		devices[device_count].host = host_device;
		devices[device_count++].inside = filesystem_new_device();
	}
	return devices[device_count - 1].inside;
}

static struct kept *find_kept(const struct attributes *file)
{
	hash_for_each_match(kept, &kept_files, hash_u64(file->number), struct kept, by_number) {
		if (kept->device == file->device && kept->number == file->number &&
		    kept->born == nanos_from_timespec(file->born))
			return kept;
	}
	return NULL;
}

void identity_apply(struct attributes *attributes)
{
	const struct kept *kept = find_kept(attributes);
	if (kept) {
		attributes->uid = kept->uid;
		attributes->gid = kept->gid;
		attributes->mode = (attributes->mode & ~SET_ID_BITS) | kept->set_id;
		return;
	}
	if (attributes->uid == caller.host_uid)
		attributes->uid = caller.inside_uid;
	if (attributes->gid == caller.host_gid)
		attributes->gid = caller.inside_gid;
}

int identity_keep(struct attributes *attributes, uid_t uid, gid_t gid, mode_t mode)
{
	if (uid == attributes->uid && gid == attributes->gid && !((mode ^ attributes->mode) & SET_ID_BITS))
		return 0;
	struct kept *kept = find_kept(attributes);
	if (!kept) {
		if (kept_files.count == MAX_KEPT_FILES)
			return -ENOSPC;
		kept = mem_alloc(sizeof *kept);
		if (!kept)
			return -ENOMEM;
		kept->device = attributes->device;
		kept->number = attributes->number;
		kept->born = nanos_from_timespec(attributes->born);
		hash_insert(&kept_files, &kept->by_number, hash_u64(kept->number));
	}
	kept->uid = uid;
	kept->gid = gid;
	kept->set_id = mode & SET_ID_BITS;
	identity_apply(attributes);
	return 0;
}

void identity_forget(const struct attributes *attributes)
{
	struct kept *kept = find_kept(attributes);
	if (!kept)
		return;
	hash_remove(&kept_files, &kept->by_number);
	mem_free(kept);
}
