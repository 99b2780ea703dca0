#include "run/changes/workspace.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "policy/path.h"
#include "policy/variables.h"
#include "run/changes/disk.h"
#include "run/resolve/file_rules.h"
#include "run/resolve/walk.h"

// A younger folder may belong to a run that is about to lock it.
#define ABANDONED_AFTER_SECONDS 5

static int make_home(const struct settings *settings, struct failure *failure)
{
	const struct path_request *home = settings_find_role(settings, GRANT_HOME);
	SCOPED_FD int folder = home ? disk_make_folders(home->path) : -1;
	if (home && folder < 0)
		return refuse(failure, "%s: cannot make %s: %s", home->origin, escaped(home->path).text,
			      strerror(-folder));
	return 0;
}

// Makes it if need be, and takes it over if it is empty and no other run has it.
static int take_folder(struct workspace *workspace, const char *path)
{
	SCOPED_FD int folder = disk_make_folders(path);
	if (folder < 0)
		return folder;
	if (flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return -EBUSY;
	SCOPED_STRINGS struct strings names = {0};
	int error = disk_list(folder, "", &names);
	if (error < 0 || names.count > 0)
		return error < 0 ? error : -ENOTEMPTY;
	workspace->folder = mem_strdup(path);
	if (!workspace->folder)
		return -ENOMEM;
	workspace->lock = take_fd(&folder);
	return 0;
}

static int take_named_folder(struct workspace *workspace, const char *path, const struct file_policy *files,
			     struct failure *failure)
{
	SCOPED_WALK struct walk walk = {0};
	int error = walk_host(path, &walk);
	const char *link = walk_find_writable_link(&walk, files);
	if (link)
		return refuse(
			failure,
			"--changes: %s is a symlink that a workload can change; if you mean %s, name that",
			escaped(link).text, escaped(walk.path).text);
	if (file_policy_holds_grant(files, walk.path))
		return refuse(failure, "--changes: %s holds a grant; name a new folder",
			      escaped(walk.path).text);
	if (error == 0 || error == -ENOENT)
		error = take_folder(workspace, walk.path);
	workspace->is_named = true;
	if (error == -ENOTEMPTY)
		return refuse(failure,
			      "--changes: %s is not empty; apply or discard the changes in it, or name a new "
			      "folder",
			      escaped(path).text);
	if (error < 0)
		return refuse(failure, "--changes: cannot use %s: %s", escaped(path).text,
			      error == -EBUSY ? "another run is using it" : strerror(-error));
	return 0;
}

static int take_new_folder(struct workspace *workspace, const char *state)
{
	SCOPED_WALK struct walk walk = {0};
	int error = walk_host(state, &walk);
	SCOPED_FD int folder = error < 0 && error != -ENOENT ? error : disk_make_folders(walk.path);
	struct stat status;
	if (folder < 0 || fstat(folder, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 0022))
		return folder < 0 ? folder : -EACCES;
	SCOPED_MEM char *path = mem_printf("%s/running/%08x", walk.path, arc4random());
	return path ? take_folder(workspace, path) : -ENOMEM;
}

// The caller's home need not exist, or be writable.
static int take_default_folder(struct workspace *workspace, const struct caller *caller,
			       struct failure *failure)
{
	const char *named = variables_get(caller->environment, "XDG_STATE_HOME");
	const char *temporary = variables_get(caller->environment, "TMPDIR");
	bool is_named = named && named[0] == '/';
	SCOPED_MEM char *state = mem_printf("%s/%ssentryrun", is_named ? named : caller->home,
					    is_named ? "" : ".local/state/");
	SCOPED_WALK struct walk shared = {0};
	int error = walk_host(temporary && temporary[0] == '/' ? temporary : "/tmp", &shared);
	SCOPED_MEM char *fallback =
		mem_printf("%s/sentryrun-%u", error < 0 ? "/tmp" : shared.path, caller->uid);
	if (!state || !fallback)
		return out_of_memory(failure);
	error = is_named || access(caller->home, F_OK) == 0 ? take_new_folder(workspace, state) : -ENOENT;
	// Anyone can put a symlink in a shared folder, so the fallback is first opened without following one.
	SCOPED_FD int own = error < 0 ? disk_make_folders(fallback) : -1;
	if (error < 0 && (own < 0 || take_new_folder(workspace, fallback) < 0))
		return refuse(
			failure,
			"cannot make a folder for changes in %s: %s; set XDG_STATE_HOME or give --changes",
			escaped(state).text, strerror(-error));
	return 0;
}

static bool may_change_files(const struct file_policy *files)
{
	for (size_t i = 0; i < files->count; i++)
		if (files->grants[i].access != GRANT_READ)
			return true;
	return false;
}

int workspace_prepare(struct workspace *workspace, const struct settings *settings,
		      const struct caller *caller, struct file_policy *files, struct failure *failure)
{
	const char *named = settings->files.changes;
	int error = make_home(settings, failure);
	if (error < 0 || (!named && !may_change_files(files)))
		return error;
	error = named ? take_named_folder(workspace, named, files, failure)
		      : take_default_folder(workspace, caller, failure);
	if (error < 0)
		return error;
	files->changes = mem_strdup(workspace->folder);
	files->keeps_staged = named;
	// The state folder holds what other runs left for review.
	SCOPED_MEM char *own = path_clean(workspace->folder, named ? "." : "../..");
	return !files->changes || !own || file_rules_add_own(files, own) < 0 ? out_of_memory(failure) : 0;
}

void workspace_finish(struct workspace *workspace)
{
	if (!workspace->folder)
		return;
	if (!workspace->is_named && rmdir(workspace->folder) == 0)
		mem_free(TAKE(workspace->folder));
	host_close(&workspace->lock);
}

void workspace_free(struct workspace *workspace)
{
	mem_free(workspace->folder);
	buffer_free(&workspace->remark);
}
