#include "sentry/net/network.h"

#include "base/log.h"
#include "gofer/net/client.h"

static struct net_client *gofer;

void network_boot(int gofer_fd)
{
	if (gofer_fd < 0)
		return;
	gofer = net_client_create(gofer_fd);
	if (!gofer)
		panic("no memory for the channel to the net gofer");
}

struct net_client *network_gofer(void)
{
	return gofer;
}
