#include "sentry/net/network.h"

#include <errno.h>

#include "base/log.h"
#include "gofer/net/client.h"
#include "sentry/net/published.h"
#include "sentry/vfs/mount.h"

static struct net_client *gofer;
static enum network_share shared;

enum network_share network_share(void)
{
	return shared;
}

void network_boot(int gofer_fd, enum network_share share)
{
	shared = share;
	if (gofer_fd < 0)
		return;
	gofer = net_client_create(gofer_fd);
	if (!gofer)
		give_up("no memory for the channel to the net gofer");
}

struct net_client *network_gofer(void)
{
	return gofer;
}

// A gofer that could not start has said why, and the supervisor is about to end this process.
static int unless_gofer_failed(int result)
{
	if (result == -EIO)
		for (;;)
			fiber_sleep(NEVER);
	return result;
}

int network_add_trust_file(const char *at, uint32_t file)
{
	SCOPED_BUFFER struct buffer content = {0};
	int error = unless_gofer_failed(net_client_read_trust(gofer, file, &content));
	return error ? error : mount_add_file(at, buffer_text(&content), content.length);
}

int network_publish_ports(void)
{
	int doorbell = unless_gofer_failed(net_client_listen(gofer));
	return doorbell < 0 ? doorbell : published_start(doorbell);
}
