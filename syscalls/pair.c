#include "syscalls/pair.h"

#include "sentry/vfs/fd_table.h"

int install_pair(struct task *task, struct file *first, struct file *second, bool close_on_exec,
		 struct uaddr result)
{
	int fds[2] = {fd_install(task, first, close_on_exec)};
	if (fds[0] < 0)
		return fds[0];
	fds[1] = fd_install(task, second, close_on_exec);
	int error = fds[1] < 0 ? fds[1] : copy_to_user(task, result, fds, sizeof(fds));
	if (error) {
		fd_close(task, fds[0]);
		fd_close(task, fds[1]);
	}
	return error;
}
