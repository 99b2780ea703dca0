#include "platform/lockdown/privileges.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"

int privileges_drop(uint64_t keep)
{
	// With this, not even root regains a capability by executing, so the bounding set can stay.
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return host_error();

	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
	if (syscall(SYS_capget, &header, sets) < 0)
		return host_error();
	for (size_t word = 0; word < ARRAY_SIZE(sets); word++) {
		sets[word].permitted &= (uint32_t)(keep >> (32 * word));
		sets[word].effective &= sets[word].permitted;
		sets[word].inheritable = 0;
	}
	return (int)host_result(syscall(SYS_capset, &header, sets));
}

int privileges_hide_memory(void)
{
	return (int)host_result(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
}
