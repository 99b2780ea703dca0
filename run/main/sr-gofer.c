// The file gofer's process: opens the grants, locks itself down, and serves the Sentry until that goes away.
#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "gofer/fs/gofer.h"
#include "platform/debug/crash.h"
#include "run/helper/helper.h"

// For a virtual machine, whose own memory is all that it should be able to use up. It is enough for millions
// of staged names.
#define STREAM_HEAP_BYTES GIB

static void prepare_process(void)
{
	// The workload has a umask of its own.
	umask(0);
	// Further arenas cost memory, and glibc would read files to decide how many to make.
	mallopt(M_ARENA_MAX, 1);

	struct rlimit descriptors;
	if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}
}

int main(void)
{
	static struct helper_launch launch;
	static struct file_policy policy;
	static struct fs_gofer gofer;

	crash_handler_install("sr-gofer");
	prepare_process();
	helper_start(&launch);
	if (file_policy_decode(&launch.part, &policy) < 0) {
		log_error("the file gofer cannot read its policy");
		_exit(CRASH_EXIT_STATUS);
	}
	enum wire_transport transport = launch.files_by_stream ? WIRE_STREAM : WIRE_SOCKET;
	if (transport == WIRE_STREAM)
		mem_set_cap(STREAM_HEAP_BYTES);
	if (fs_gofer_open(&gofer, &policy, transport, launch.sentry_pid) < 0 || fs_gofer_confine(&gofer) < 0)
		_exit(CRASH_EXIT_STATUS);

	wire_allow_slates();
	int error = wire_serve(HELPER_PEER_FD, transport, fs_gofer_serve, &gofer);
	if (error)
		log_error("the Sentry broke the file gofer's protocol");
	_exit(error ? CRASH_EXIT_STATUS : 0);
}
