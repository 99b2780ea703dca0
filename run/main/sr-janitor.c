// The janitor's process: waits for the supervisor's death, then removes what that left. It keeps stderr open,
// so that whoever reads that to its end finds the chore done.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "run/helper/janitor.h"
#include "run/limits/cgroup.h"
#include "run/session/registry.h"
#include "run/supervisor/workspace.h"

#define RELEASE_MILLISECONDS 5000

static bool await(int fd, short events)
{
	long result = -EINTR;
	while (result == -EINTR)
		result = host_result(poll(&(struct pollfd){fd, events, 0}, 1, -1));
	return result > 0;
}

// Connecting removes a dead socket, and spares that of a new session of the same name. A child that the
// supervisor was starting may hold the old one a moment longer, and the connection breaks when it lets go.
static void remove_socket(const struct chore *chore)
{
	SCOPED_FD int connection = session_connect(JANITOR_FOLDER_FD, chore->name);
	struct ucred peer;
	if (connection < 0 ||
	    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
	    peer.pid != chore->supervisor ||
	    poll(&(struct pollfd){connection, POLLHUP, 0}, 1, RELEASE_MILLISECONDS) <= 0)
		return;
	host_close(&connection);
	connection = session_connect(JANITOR_FOLDER_FD, chore->name);
}

int main(void)
{
	static struct chore chore;
	if (chdir("/") < 0 || host_read_all(HELPER_CONTROL_FD, &chore, sizeof chore) < 0)
		return EXIT_REFUSED;
	// The tether's end can be closed before the supervisor's sockets and locks are released.
	if (!await(JANITOR_SUPERVISOR_FD, POLLIN) || !await(HELPER_CONTROL_FD, POLLHUP))
		return EXIT_REFUSED;
	if (chore.kind == CHORE_CHANGE_FOLDER) {
		workspace_clear_up(chore.name, chore.found_length);
	} else if (chore.kind == CHORE_CGROUP) {
		cgroup_clear_up(chore.name);
	} else {
		remove_socket(&chore);
	}
	return 0;
}
