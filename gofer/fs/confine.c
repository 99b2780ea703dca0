// The file gofer's own lockdown, for the day when its checks are fooled: Landlock holds it to the grants, and
// file_gofer_rules.c to the calls that serving takes.
#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "gofer/fs/gofer.h"
#include "platform/lockdown/filter.h"
#include "platform/lockdown/landlock.h"
#include "platform/lockdown/privileges.h"

extern const struct filter file_gofer_filter;

// Root goes on reaching every granted file, whoever owns it. It loses the rest, CAP_FSETID and CAP_CHOWN too.
#define KEPT_CAPABILITIES (CAPABILITY_BIT(CAP_DAC_OVERRIDE) | CAPABILITY_BIT(CAP_FOWNER))

static int enter_landlock(const struct fs_gofer *gofer)
{
	size_t count = gofer->policy->count;
	SCOPED_MEM struct landlock_grant *grants = mem_alloc_array(count + 2, sizeof *grants);
	SCOPED_FD int processes = (int)host_result(open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (!grants || processes < 0)
		return grants ? processes : -ENOMEM;

	// A rule for a granted file itself would stop holding when the host replaced the file.
	bool moves_files = false;
	for (size_t i = 0; i < count; i++) {
		const struct root *root = &gofer->roots[i];
		bool writable = root->grant->access == GRANT_WRITE;
		grants[i] = (struct landlock_grant){root->folder, writable ? LANDLOCK_WRITE : LANDLOCK_READ};
		moves_files |= writable && root->grant->is_folder;
	}
	grants[count++] = (struct landlock_grant){processes, LANDLOCK_READ};
	if (gofer->store.folder >= 0)
		grants[count++] = (struct landlock_grant){gofer->store.folder, LANDLOCK_WRITE};

	int version = landlock_version();
	if (moves_files && version > 0 && version < LANDLOCK_VERSION_WITH_RENAME) {
		log_notice(
			"the file gofer runs without Landlock, since this host's version cannot move files");
		return 0;
	}
	version = landlock_enter(&(struct landlock_rules){.grants = grants, .grant_count = count});
	return version < 0 ? version : 0;
}

// Without the privilege for it, or such a user in our namespace, new files stay our own.
static void create_as(struct file_owner owner)
{
	// Linux would otherwise take KEPT_CAPABILITIES away with the id.
	if (!owner.is_set || prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
		return;
	setfsgid(owner.gid);
	setfsuid(owner.uid);
}

int fs_gofer_confine(const struct fs_gofer *gofer)
{
	create_as(gofer->policy->creator);
	int error = privileges_drop(KEPT_CAPABILITIES);
	if (!error)
		error = privileges_hide_memory();
	if (!error)
		error = enter_landlock(gofer);
	if (!error)
		error = filter_install(&file_gofer_filter);
	if (error)
		log_error("cannot confine the file gofer: %s", strerror(-error));
	return error;
}
