// The net gofer's program.
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "gofer/net/server.h"
#include "platform/debug/crash.h"
#include "run/helper/helper.h"

int main(void)
{
	static struct network_policy policy;
	crash_handler_install("sr-net");
	struct helper_launch launch = {0};
	helper_start(&launch);

	struct failure failure = {"the net gofer cannot read its policy"};
	int error = network_policy_decode(&launch.part, &policy);
	buffer_free(&launch.storage);
	if (error || net_server_prepare(&policy, &failure) < 0) {
		log_error("%s", failure.text);
		_exit(EXIT_REFUSED);
	}
	error = net_server_run(&policy, HELPER_PEER_FD);
	if (error)
		log_error("the net gofer failed: %s", strerror(-error));
	// Its other threads are still at work.
	_exit(error ? CRASH_EXIT_STATUS : 0);
}
