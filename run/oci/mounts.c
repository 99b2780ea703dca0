#include "run/oci/mounts.h"

#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/decimal.h"
#include "base/escape.h"
#include "base/text.h"
#include "policy/path.h"
#include "policy/settings.h"

enum mount_option {
	// It is about devices, access times, or the propagation of mounts that a sandbox cannot make.
	OPTION_MOOT,
	OPTION_BIND,
	OPTION_RBIND,
	OPTION_RO,
	OPTION_RW,
	OPTION_NOEXEC,
	OPTION_EXEC,
	OPTION_NOSUID,
	OPTION_SUID,
	OPTION_COPY_UP,
};

// clang-format off
#define MOOT(name) {name, OPTION_MOOT}
const struct choice mount_option_names[] = {
	{"bind", OPTION_BIND}, {"rbind", OPTION_RBIND}, {"tmpcopyup", OPTION_COPY_UP},
	{"ro", OPTION_RO}, {"rro", OPTION_RO}, {"rw", OPTION_RW}, {"rrw", OPTION_RW},
	{"noexec", OPTION_NOEXEC}, {"rnoexec", OPTION_NOEXEC}, {"exec", OPTION_EXEC}, {"rexec", OPTION_EXEC},
	{"nosuid", OPTION_NOSUID}, {"rnosuid", OPTION_NOSUID}, {"suid", OPTION_SUID}, {"rsuid", OPTION_SUID},
	MOOT("defaults"), MOOT("async"), MOOT("dev"), MOOT("rdev"), MOOT("nodev"), MOOT("rnodev"),
	MOOT("atime"), MOOT("noatime"), MOOT("diratime"), MOOT("nodiratime"), MOOT("relatime"),
	MOOT("norelatime"), MOOT("strictatime"), MOOT("nostrictatime"), MOOT("lazytime"), MOOT("nolazytime"),
	MOOT("private"), MOOT("rprivate"), MOOT("shared"), MOOT("rshared"), MOOT("slave"), MOOT("rslave"),
	MOOT("unbindable"), MOOT("runbindable"), {0},
};
// clang-format on

struct mount_entry {
	struct container_mount mount;
	bool is_bind, is_recursive;
};

static const char *value_of(const char *option, const char *key)
{
	return text_starts_with(option, key) ? option + strlen(key) : NULL;
}

static bool parse_size(const char *text, uint64_t *out)
{
	size_t length = strlen(text);
	if (length == 0 || text[length - 1] != '%')
		return size_parse(text, true, out, &(struct failure){0}) == 0;
	if (!decimal_parse(text, length - 1, 1000, out))
		return false;
	*out *= (uint64_t)sysconf(_SC_PHYS_PAGES) / 100 * (uint64_t)sysconf(_SC_PAGESIZE);
	return true;
}

static bool parse_id(const char *text, uint32_t *out)
{
	uint64_t id = 0;
	bool is_valid = decimal_parse(text, strlen(text), UINT32_MAX - 1, &id);
	*out = (uint32_t)id;
	return is_valid;
}

static bool parse_mode(const char *text, uint32_t *out)
{
	unsigned long mode = strtoul(text, NULL, 8);
	*out = (uint32_t)mode;
	return *text && !text[strspn(text, "01234567")] && mode <= 07777;
}

// A tmpfs is the Sentry's, so it has no label, and its memory bounds its inodes.
static bool parse_tmpfs_option(const char *option, struct container_mount *mount)
{
	const char *value;
	if ((value = value_of(option, "size=")))
		return parse_size(value, &mount->size);
	if ((value = value_of(option, "mode=")))
		return parse_mode(value, &mount->mode);
	if ((value = value_of(option, "uid=")))
		return parse_id(value, &mount->uid);
	if ((value = value_of(option, "gid=")))
		return parse_id(value, &mount->gid);
	return value_of(option, "context=") || value_of(option, "nr_inodes=");
}

static void apply_option(enum mount_option option, struct mount_entry *entry)
{
	struct container_mount *mount = &entry->mount;
	entry->is_bind |= option == OPTION_BIND || option == OPTION_RBIND;
	entry->is_recursive |= option == OPTION_RBIND;
	mount->copies_up |= option == OPTION_COPY_UP;
	if (option == OPTION_RO || option == OPTION_RW)
		mount->is_read_only = option == OPTION_RO;
	if (option == OPTION_NOEXEC || option == OPTION_EXEC)
		mount->noexec = option == OPTION_NOEXEC;
	if (option == OPTION_NOSUID || option == OPTION_SUID)
		mount->nosuid = option == OPTION_NOSUID;
}

// Linux passes over a size or a mode on a bind too, and engines leave them there.
static void parse_options(struct field list, struct mount_entry *entry)
{
	for (size_t i = 0; i < field_count(list); i++) {
		struct field item = field_item(list, i);
		const char *option = field_text(item);
		const struct choice *known = choice_find(mount_option_names, option);
		if (known)
			apply_option(known->value, entry);
		else if (!parse_tmpfs_option(option, &entry->mount))
			field_refuse(item, "the mount option \"%s\" is not supported", escaped(option).text);
	}
}

static bool is_at(const char *path, const char *place)
{
	return strcmp(path, place) == 0;
}

// What engines put into every container, and the Sentry either has by itself or does without.
static bool is_passed_over(const char *type, const char *at)
{
	return is_at(at, "/dev/mqueue") || path_below(at, "/sys/fs/cgroup") ||
	       (is_at(at, "/dev/pts") && strcmp(type, "devpts") == 0);
}

static void add_mount(struct field field, struct container_mount mount, const char *at, const char *source,
		      struct container *container)
{
	if (container->mount_count == SETTINGS_MAX_PATHS)
		field_refuse(field, "a container has at most %d mounts", SETTINGS_MAX_PATHS);
	SCOPED_MEM char *own_at = mem_strdup(at);
	SCOPED_MEM char *own_source = source ? mem_strdup(source) : NULL;
	bool has_room = array_reserve(&container->mounts, container->mount_count + 1, sizeof mount) == 0;
	field_check_memory(field, has_room && own_at && (own_source || !source));
	if (field.reading->error)
		return;
	mount.at = TAKE(own_at);
	mount.source = TAKE(own_source);
	container->mounts[container->mount_count++] = mount;
}

static void add_bind(struct field item, struct mount_entry *entry, const char *at, const char *bundle,
		     struct container *container, struct strings *shallow)
{
	struct field given = field_required(item, "source");
	const char *text = field_text(given);
	if (!*text)
		field_refuse(given, "it is empty");
	// The host resolves it, since ".." may follow a symlink.
	SCOPED_MEM char *source = text[0] == '/' ? mem_strdup(text) : mem_printf("%s/%s", bundle, text);
	field_check_memory(item, source != NULL);
	if (!source)
		return;
	add_mount(item, entry->mount, at, source, container);
	field_check_memory(item, entry->is_recursive || strings_add(shallow, source) == 0);
}

static void parse_mount(struct field item, const char *bundle, struct container *container,
			struct strings *shallow)
{
	static const struct choice types[] = {
		{"tmpfs", CONTAINER_TMPFS}, {"proc", CONTAINER_PROC}, {"sysfs", CONTAINER_SYS}, {0}};
	struct field destination = field_required(item, "destination"), type = field_member(item, "type");
	SCOPED_MEM char *at = path_clean("/", field_text(destination));
	field_check_memory(item, at != NULL);
	if (!at || is_passed_over(field_text(type), at))
		return;
	if (is_at(at, "/"))
		field_refuse(destination, "nothing can be mounted over the root");
	field_forbid(field_member(item, "uidMappings"), "id-mapped mounts are not supported");
	field_forbid(field_member(item, "gidMappings"), "id-mapped mounts are not supported");

	struct mount_entry entry = {.is_bind = strcmp(field_text(type), "bind") == 0};
	parse_options(field_member(item, "options"), &entry);
	if (entry.is_bind) {
		add_bind(item, &entry, at, bundle, container, shallow);
		return;
	}
	const struct choice *kind = field_choice(type, types, "type of mount");
	if (!kind)
		return;
	entry.mount.kind = kind->value == CONTAINER_TMPFS && is_at(at, "/dev") ? CONTAINER_DEV : kind->value;
	add_mount(item, entry.mount, at, NULL, container);
}

static bool names_dev(struct field list)
{
	for (size_t i = 0; i < field_count(list); i++)
		if (is_at(field_text(field_member(field_item(list, i), "destination")), "/dev"))
			return true;
	return false;
}

void mounts_parse(struct field list, const char *bundle, struct container *container, struct strings *shallow)
{
	// The specification promises the usual devices, whatever is mounted.
	if (!names_dev(list))
		add_mount(list, (struct container_mount){CONTAINER_DEV, .mode = 0755}, "/dev", NULL,
			  container);
	for (size_t i = 0; i < field_count(list); i++)
		parse_mount(field_item(list, i), bundle, container, shallow);
}

static bool is_kernel_interface(const char *path)
{
	static const unsigned long kinds[] = {
		PROC_SUPER_MAGIC, SYSFS_MAGIC,      CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC,
		TRACEFS_MAGIC,    SECURITYFS_MAGIC, BPF_FS_MAGIC,       DEVPTS_SUPER_MAGIC,  NSFS_MAGIC,
	};
	struct statfs filesystem;
	if (statfs(path, &filesystem) < 0)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if ((unsigned long)filesystem.f_type == kinds[i])
			return true;
	return false;
}

static bool has_submount(const char *folder)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	bool found = !table;
	for (const struct mntent *entry; !found && (entry = getmntent(table));) {
		const char *rest = entry->mnt_dir[0] == '/' ? path_below(entry->mnt_dir, folder) : NULL;
		found = rest && *rest;
	}
	if (table)
		endmntent(table);
	return found;
}

// Gives what is wrong with it, or NULL.
static const char *check_source(const char *path, bool is_root, bool is_shallow)
{
	char real[PATH_MAX];
	struct stat status;
	if (!realpath(path, real) || stat(real, &status) < 0)
		return strerror(errno);
	if (is_root && !S_ISDIR(status.st_mode))
		return strerror(ENOTDIR);
	// The Sentry shows its own in their place.
	if (!is_root && (is_at(real, "/dev/null") || is_at(real, "/sys")))
		return NULL;
	if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) ||
	    (path_below(real, "/dev") && !path_below(real, "/dev/shm")))
		return "the host's devices cannot be passed into a sandbox";
	if (is_kernel_interface(real))
		return "the files of the host's kernel cannot be passed into a sandbox";
	if (is_shallow && S_ISDIR(status.st_mode) && has_submount(real))
		return "the mounts below it cannot be left out; use rbind";
	return NULL;
}

static bool is_listed(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

int mounts_check_host(const struct container *container, const struct strings *shallow,
		      struct failure *failure)
{
	const char *problem = check_source(container->root, true, false);
	if (problem)
		return refuse(failure, "root.path: %s: %s", escaped(container->root).text, problem);
	for (size_t i = 0; i < container->mount_count; i++) {
		const struct container_mount *mount = &container->mounts[i];
		if (mount->source)
			problem = check_source(mount->source, false, is_listed(shallow, mount->source));
		if (problem)
			return refuse(failure, "mounts: cannot bind %s at %s: %s",
				      escaped(mount->source).text, escaped(mount->at).text, problem);
	}
	return 0;
}
