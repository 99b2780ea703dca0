#include "platform/lockdown/landlock.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"

// The kernel's interface is spelled out here because the headers of older systems lack most of it.
enum {
	QUERY_VERSION = 1,
	RULE_PATH_BENEATH = 1,
};

enum {
	FS_EXECUTE = 1 << 0,
	FS_WRITE_FILE = 1 << 1,
	FS_READ_FILE = 1 << 2,
	FS_READ_DIR = 1 << 3,
	FS_REMOVE_DIR = 1 << 4,
	FS_REMOVE_FILE = 1 << 5,
	FS_MAKE_DIR = 1 << 7,
	FS_MAKE_REG = 1 << 8,
	FS_MAKE_SYM = 1 << 12,
	FS_FIRST_VERSION = (1 << 13) - 1,
	FS_REFER = 1 << 13,
	FS_TRUNCATE = 1 << 14,
	FS_IOCTL_DEV = 1 << 15,

	NET_BIND_TCP = 1 << 0,
	NET_CONNECT_TCP = 1 << 1,

	SCOPE_ABSTRACT_UNIX_SOCKET = 1 << 0,
	SCOPE_SIGNAL = 1 << 1,
};

struct ruleset {
	uint64_t handled_fs, handled_net, scoped;
};

struct __attribute__((packed)) path_beneath {
	uint64_t allowed;
	int32_t parent_fd;
};

int landlock_version(void)
{
	return (int)max_i64(syscall(SYS_landlock_create_ruleset, NULL, 0, QUERY_VERSION), 0);
}

// An older kernel accepts the longer struct as long as what it does not know is zero.
static struct ruleset ruleset_for(int version, const struct landlock_rules *rules)
{
	struct ruleset ruleset = {.handled_fs = FS_FIRST_VERSION};
	if (version >= LANDLOCK_VERSION_WITH_RENAME)
		ruleset.handled_fs |= FS_REFER;
	if (version >= 3)
		ruleset.handled_fs |= FS_TRUNCATE;
	if (version >= 4)
		ruleset.handled_net =
			(rules->may_bind ? 0 : NET_BIND_TCP) | (rules->may_connect ? 0 : NET_CONNECT_TCP);
	if (version >= 5)
		ruleset.handled_fs |= FS_IOCTL_DEV;
	if (version >= 6)
		ruleset.scoped = SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL;
	return ruleset;
}

static int add_grant(int ruleset_fd, uint64_t handled, const struct landlock_grant *grant)
{
	struct stat status;
	if (fstat(grant->fd, &status) < 0)
		return host_error();

	uint64_t allowed = FS_READ_FILE | FS_READ_DIR;
	if (grant->access == LANDLOCK_WRITE)
		allowed |= FS_WRITE_FILE | FS_TRUNCATE | FS_REMOVE_DIR | FS_REMOVE_FILE | FS_MAKE_DIR |
			   FS_MAKE_REG | FS_MAKE_SYM | FS_REFER;
	if (grant->access == LANDLOCK_EXECUTE)
		allowed |= FS_EXECUTE;
	if (grant->access == LANDLOCK_DEVICE)
		allowed |= FS_WRITE_FILE | FS_IOCTL_DEV;
	if (!S_ISDIR(status.st_mode))
		allowed &= FS_EXECUTE | FS_READ_FILE | FS_WRITE_FILE | FS_TRUNCATE | FS_IOCTL_DEV;

	struct path_beneath rule = {allowed & handled, grant->fd};
	return (int)host_result(syscall(SYS_landlock_add_rule, ruleset_fd, RULE_PATH_BENEATH, &rule, 0));
}

int landlock_enter(const struct landlock_rules *rules)
{
	int version = landlock_version();
	if (version == 0)
		return 0;

	struct ruleset ruleset = ruleset_for(version, rules);
	SCOPED_FD int fd =
		(int)host_result(syscall(SYS_landlock_create_ruleset, &ruleset, sizeof ruleset, 0));
	if (fd < 0)
		return fd;
	for (size_t i = 0; i < rules->grant_count; i++) {
		int error = add_grant(fd, ruleset.handled_fs, &rules->grants[i]);
		if (error)
			return error;
	}
	return syscall(SYS_landlock_restrict_self, fd, 0) < 0 ? host_error() : version;
}
