#include "sentry/fs/sys/sys.h"

#include <linux/magic.h>
#include <net/if_arp.h>
#include <sched.h>
#include <string.h>

#include "sentry/fs/synthetic/tree.h"
#include "sentry/fs/sys/cpu_set.h"
#include "sentry/net/interfaces.h"
#include "sentry/task/machine.h"

// ---- CPUs: one package, in which each is a core of its own

// One CPU, or all of them for -1.
static int show_cpus(struct buffer *out, int cpu, void (*add)(struct buffer *, const uint64_t *))
{
	uint64_t set[CPU_SETSIZE / 64];
	memset(set, cpu < 0 ? 0xff : 0, sizeof(set));
	if (cpu >= 0)
		set[cpu / 64] = UINT64_C(1) << cpu % 64;
	add(out, set);
	return 0;
}

static int show_all_list(const struct query *query, struct buffer *out)
{
	return show_cpus(out, -1, cpu_set_add_list);
}

static int show_all_mask(const struct query *query, struct buffer *out)
{
	return show_cpus(out, -1, cpu_set_add_mask);
}

static int show_own_list(const struct query *query, struct buffer *out)
{
	return show_cpus(out, query->keys[KEY_ITEM], cpu_set_add_list);
}

static int show_own_mask(const struct query *query, struct buffer *out)
{
	return show_cpus(out, query->keys[KEY_ITEM], cpu_set_add_mask);
}

static int next_cpu(const struct query *query, int cpu)
{
	return (unsigned)cpu + 1 < machine()->cpu_count ? cpu + 1 : -1;
}

static bool cpu_exists(const struct query *query, struct attributes *attributes)
{
	return (unsigned)query->keys[KEY_ITEM] < machine()->cpu_count;
}

static const struct entry topology[] = {
	ENTRY_NUMBER("physical_package_id", 0),
	ENTRY_FILE("core_id", show_own_list),
	ENTRY_FILE("core_cpus", show_own_mask),
	ENTRY_FILE("core_cpus_list", show_own_list),
	ENTRY_FILE("thread_siblings", show_own_mask),
	ENTRY_FILE("thread_siblings_list", show_own_list),
	ENTRY_FILE("core_siblings", show_all_mask),
	ENTRY_FILE("core_siblings_list", show_all_list),
	ENTRY_FILE("package_cpus", show_all_mask),
	ENTRY_FILE("package_cpus_list", show_all_list),
	{0},
};

static const struct entry one_cpu[] = {ENTRY_NUMBER("online", 1), ENTRY_FOLDER("topology", topology), {0}};

static const struct entry cpus[] = {
	ENTRY_FILE("online", show_all_list),
	ENTRY_FILE("possible", show_all_list),
	ENTRY_FILE("present", show_all_list),
	ENTRY_TEXT("offline", "\n"),
	ENTRY_TEXT("isolated", "\n"),
	ENTRY_NUMBER("kernel_max", CPU_SETSIZE - 1),
	{.name = "cpu",
	 .mode = S_IFDIR | 0555,
	 .next = next_cpu,
	 .key = KEY_ITEM,
	 .exists = cpu_exists,
	 .children = one_cpu},
	{0},
};

// ---- The rest

static const struct entry loopback[] = {
	ENTRY_TEXT("address", "00:00:00:00:00:00\n"),
	ENTRY_TEXT("flags", "0x9\n"),
	ENTRY_TEXT("operstate", "unknown\n"),
	ENTRY_NUMBER("carrier", 1),
	ENTRY_NUMBER("ifindex", 1),
	ENTRY_NUMBER("mtu", LOOPBACK_MTU),
	ENTRY_NUMBER("type", ARPHRD_LOOPBACK),
	{0},
};

static const struct entry interfaces[] = {ENTRY_FOLDER("lo", loopback), {0}};
static const struct entry classes[] = {ENTRY_FOLDER("net", interfaces), {0}};
static const struct entry system_devices[] = {ENTRY_FOLDER("cpu", cpus), {0}};
static const struct entry devices[] = {ENTRY_FOLDER("system", system_devices), {0}};
static const struct entry filesystems[] = {ENTRY_FOLDER("cgroup", NULL), {0}};

static const struct entry entries[] = {
	ENTRY_FOLDER("block", NULL),
	ENTRY_FOLDER("bus", NULL),
	ENTRY_FOLDER("class", classes),
	ENTRY_FOLDER("devices", devices),
	ENTRY_FOLDER("fs", filesystems),
	ENTRY_FOLDER("kernel", NULL),
	{0},
};

int sys_filesystem_create(struct inode **out)
{
	static struct filesystem filesystem = {.type = "sysfs", .magic = SYSFS_MAGIC, .name_lifetime = NEVER};
	static const struct entry root = ENTRY_FOLDER("", entries);
	return synthetic_create(&filesystem, &root, out);
}
