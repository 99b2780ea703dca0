#include "run/sentry/persona.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/variables.h"
#include "sentry/task/identity.h"
#include "sentry/task/limits.h"
#include "sentry/task/syscall_filter.h"
#include "sentry/time/timers.h"
#include "sentry/vfs/file.h"

#define LARGEST_PASSWD MIB
#define LONGEST_ACCOUNT (4 * KIB)

// The count, or 0 if the image has no such file.
static size_t read_accounts(char *text)
{
	SCOPED_PATH struct path path = {0};
	SCOPED_FILE struct file *file = NULL;
	if (path_lookup(location_at_cwd(NULL, "/etc/passwd"), 0, &path) < 0 ||
	    !inode_is_regular(path_inode(&path)) || path_open_found(NULL, &path, O_RDONLY, &file) < 0)
		return 0;
	return (size_t)max_i64(file_read_at(file, NULL, text, LARGEST_PASSWD, 0), 0);
}

static int set_home(uid_t uid, struct strings *environment)
{
	SCOPED_MEM char *text = mem_alloc_raw(LARGEST_PASSWD + LONGEST_ACCOUNT);
	if (!text)
		return -ENOMEM;
	size_t size = read_accounts(text);
	FILE *accounts = size ? fmemopen(text, size, "r") : NULL;
	struct passwd storage, *account = NULL;
	while (accounts &&
	       fgetpwent_r(accounts, &storage, text + LARGEST_PASSWD, LONGEST_ACCOUNT, &account) == 0 &&
	       account->pw_uid != uid)
		account = NULL;
	if (accounts)
		fclose(accounts);
	return variables_set(environment, "HOME", account && account->pw_dir ? account->pw_dir : "/");
}

int persona_assume(struct task *task, const struct job *job, struct strings *environment,
		   struct failure *failure)
{
	const struct persona *persona = &job->persona;
	struct capabilities capabilities = {persona->effective, persona->permitted, persona->inheritable,
					    persona->bounding, persona->ambient};
	int error = identity_assume(task, persona->uid, persona->gid, (const gid_t *)job->groups.data,
				    job->groups.length / sizeof(gid_t), capabilities);
	if (error < 0)
		return refuse(failure, "cannot become user %u with those groups: %s", persona->uid,
			      strerror(-error));
	error = job->filter.length ? syscall_filter_impose(task, job->filter.data, job->filter.length) : 0;
	if (error < 0)
		return refuse(failure, "cannot use the seccomp filter: %s", strerror(-error));
	task->no_new_privileges = persona->no_new_privileges;
	task->process->oom_score_adjustment = persona->oom_score_adjustment;
	limits_initialize(task->process->limits, job->options.limits, 0);
	timers_follow_cpu_limit(task->process);
	const char *home = variables_get(environment->items, "HOME");
	return (home && *home) || set_home(persona->uid, environment) == 0 ? 0 : out_of_memory(failure);
}
