#include "run/supervisor/workspace.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "policy/path.h"
#include "policy/variables.h"
#include "run/changes/disk.h"
#include "run/changes/protection.h"
#include "run/changes/store.h"
#include "run/resolve/file_rules.h"
#include "run/resolve/walk.h"

#define RUNNING "running"
#define KEPT "changes"
#define MAX_TRIES 8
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

// A job that is run again starts afresh. What its interrupted run left may be all there is of a held change,
// so it is kept, beside the new folder. If that fails, the folder is refused as any other that is not empty.
static void set_aside_earlier_run(const char *path, const char *job_id)
{
	const char *leaf;
	SCOPED_FD int parent = disk_open_parent(AT_FDCWD, path, &leaf);
	SCOPED_FD int folder = parent < 0 ? parent : disk_open(parent, leaf, O_RDONLY | O_DIRECTORY);
	SCOPED_BUFFER struct buffer owner = {0};
	// The id is missing if the run was killed as it wrote that.
	if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0 || store_check_names(folder) < 0 ||
	    disk_read(folder, CHANGES_JOB, strlen(job_id), &owner) < 0 ||
	    (owner.length && strcmp(buffer_text(&owner), job_id) != 0))
		return;
	int error = -EEXIST;
	for (unsigned number = 1; error == -EEXIST; number++) {
		SCOPED_MEM char *name = mem_printf("%s.interrupted-%u", leaf, number);
		error = name ? (int)host_result(renameat2(parent, leaf, parent, name, RENAME_NOREPLACE))
			     : -ENOMEM;
	}
}

static int note_job(int folder, const char *job_id)
{
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add_text(&text, job_id);
	return text.failed ? -ENOMEM : disk_write(folder, CHANGES_JOB, &text);
}

static int take_named_folder(struct workspace *workspace, const struct settings *settings,
			     const struct file_policy *files, struct failure *failure)
{
	const char *path = settings->files.changes;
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
	if (error == 0 && settings->is_resumed && settings->job_id)
		set_aside_earlier_run(walk.path, settings->job_id);
	if (error == 0 || error == -ENOENT)
		error = take_folder(workspace, walk.path);
	if (error == 0 && settings->job_id)
		error = note_job(workspace->lock, settings->job_id);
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

// Adds the names of what is held. False if the folder holds nothing of worth; if in doubt, it does.
static bool holds_changes(const char *path, struct buffer *held)
{
	struct failure failure;
	SCOPED_CHANGE_SET struct change_set set = NO_CHANGE_SET;
	if (change_set_open(&set, path, &failure) < 0 || change_set_compare(&set, true, &failure) < 0)
		return true;
	bool has_staged = false;
	list_for_each(grant, &set.grants, struct replayed_grant, node)
		has_staged |= grant->is_staged && !entry_is_idle(&grant->entries.root);
	return change_set_name_some(&set, held) > 0 || has_staged;
}

// Moves a folder from running/ to changes/, under a name that starts with the time. Gives its new path.
static char *keep_folder(const char *path)
{
	char moment[32];
	struct tm parts;
	strftime(moment, sizeof(moment), "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &parts));
	SCOPED_MEM char *kept = path_clean(path, "../../" KEPT);
	SCOPED_FD int folder = kept ? disk_make_folders(kept) : -1;
	SCOPED_MEM char *new_path =
		folder < 0 ? NULL : mem_printf("%s/%s-%s", kept, moment, strrchr(path, '/') + 1);
	return new_path && rename(path, new_path) == 0 ? TAKE(new_path) : NULL;
}

// Does for a run that was killed what it would have done at its end. Needs the folder's lock.
static void close_abandoned(const char *path, int folder)
{
	SCOPED_BUFFER struct buffer held = {0};
	if (holds_changes(path, &held))
		mem_free(keep_folder(path));
	else if (store_empty(folder) == 0)
		rmdir(path);
}

// A run that holds nothing leaves no trace, not even the folders that led to its own. Spoils `path`.
static void remove_empty_folders(char *path, size_t found_length)
{
	while (strlen(path) > found_length && (rmdir(path) == 0 || errno == ENOENT))
		*strrchr(path, '/') = '\0';
}

// The supervisor may have died at any step of making or removing the folder. A child that it was starting
// may hold the lock a moment longer.
void workspace_clear_up(char *path, size_t found_length)
{
	SCOPED_FD int folder = disk_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	if (folder >= 0 && flock(folder, LOCK_EX) == 0)
		close_abandoned(path, folder);
	remove_empty_folders(path, found_length);
}

// `state` may lie in a folder that others can write in, so it must be ours alone.
static int take_new_folder(struct workspace *workspace, const char *state, const char *path)
{
	SCOPED_FD int folder = disk_make_folders(state);
	struct stat status;
	if (folder < 0 || fstat(folder, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 0022))
		return folder < 0 ? folder : -EACCES;
	return take_folder(workspace, path);
}

static size_t existing_length(const char *path)
{
	char start[PATH_MAX];
	snprintf(start, sizeof(start), "%s", path);
	while (*start && access(start, F_OK) != 0)
		*strrchr(start, '/') = '\0';
	return strlen(start);
}

static int take_folder_in(struct workspace *workspace, const char *state)
{
	uint32_t name;
	if (getrandom(&name, sizeof name, 0) < 0)
		return host_error();
	workspace->found_length = existing_length(state);
	struct chore chore = {.kind = CHORE_CHANGE_FOLDER, .found_length = (uint32_t)workspace->found_length};
	if (snprintf(chore.name, sizeof chore.name, "%s/" RUNNING "/%08x", state, name) >= PATH_MAX)
		return -ENAMETOOLONG;
	// It comes first, so that the folder is never there without it.
	int error = janitor_start(&workspace->janitor, &chore, -1);
	if (error < 0)
		return error;
	// Another run that ends may remove the folders on the way while they are being made.
	error = -ENOENT;
	for (int i = 0; error == -ENOENT && i < MAX_TRIES; i++)
		error = take_new_folder(workspace, state, chore.name);
	if (error < 0)
		janitor_dismiss(&workspace->janitor);
	return error;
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
	SCOPED_WALK struct walk real = {0};
	int error = state ? walk_host(state, &real) : -ENOMEM;
	if (error == 0 || (error == -ENOENT && (is_named || access(caller->home, F_OK) == 0)))
		error = take_folder_in(workspace, real.path);
	if (error == 0 || !state)
		return state ? 0 : out_of_memory(failure);

	SCOPED_WALK struct walk shared = {0};
	bool has_temporary = temporary && temporary[0] == '/' && walk_host(temporary, &shared) == 0;
	SCOPED_MEM char *fallback =
		mem_printf("%s/sentryrun-%u", has_temporary ? shared.path : "/tmp", caller->uid);
	if (!fallback || take_folder_in(workspace, fallback) < 0)
		return refuse(
			failure,
			"cannot make a folder for changes in %s: %s; set XDG_STATE_HOME or give --changes",
			escaped(state).text, strerror(-error));
	return 0;
}

static bool may_change_files(const struct file_policy *files)
{
	for (size_t i = 0; i < files->count; i++)
		if (files->grants[i].access != GRANT_READ && file_policy_may_hold(files, &files->grants[i]))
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
	error = named ? take_named_folder(workspace, settings, files, failure)
		      : take_default_folder(workspace, caller, failure);
	if (error < 0)
		return error;
	files->changes = mem_strdup(workspace->folder);
	files->keeps_staged = named;
	files->home = mem_strdup(caller->home);
	// The state folder holds what other runs left for review.
	SCOPED_MEM char *own = path_clean(workspace->folder, named ? "." : "../..");
	if (!files->changes || !files->home || !own || file_rules_add_own(files, own) < 0)
		return out_of_memory(failure);
	error = named ? protection_save(workspace->lock, files) : 0;
	return error < 0 ? refuse(failure, "--changes: cannot write in %s: %s", escaped(named).text,
				  strerror(-error))
			 : 0;
}

// For runs that were killed together with their janitor, as by a loss of power.
static void sweep_beside(const char *own)
{
	SCOPED_MEM char *running = path_clean(own, "..");
	SCOPED_STRINGS struct strings names = {0};
	if (!running || disk_list(AT_FDCWD, running, &names) < 0)
		return;
	for (size_t i = 0; i < names.count; i++) {
		SCOPED_MEM char *path = path_clean(running, names.items[i]);
		SCOPED_FD int folder = path ? disk_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY) : -1;
		struct stat status;
		if (folder < 0 || fstat(folder, &status) < 0 ||
		    time(NULL) - status.st_mtime < ABANDONED_AFTER_SECONDS ||
		    flock(folder, LOCK_EX | LOCK_NB) < 0)
			continue;
		close_abandoned(path, folder);
	}
}

void workspace_finish(struct workspace *workspace)
{
	if (!workspace->folder)
		return;
	SCOPED_BUFFER struct buffer held = {0};
	bool is_kept = holds_changes(workspace->folder, &held) || store_empty(workspace->lock) < 0;
	if (!workspace->is_named)
		sweep_beside(workspace->folder);
	char *new_path = is_kept && !workspace->is_named ? keep_folder(workspace->folder) : NULL;
	if (new_path) {
		mem_free(workspace->folder);
		workspace->folder = new_path;
	}
	if (is_kept)
		buffer_printf(&workspace->remark, "%s%s; see `sentryrun changes diff %s`",
			      held.length ? "held for review: " : "the changes are staged",
			      buffer_text(&held), escaped(workspace->folder).text);
	if (!is_kept && !workspace->is_named) {
		remove_empty_folders(workspace->folder, workspace->found_length);
		mem_free(TAKE(workspace->folder));
	}
	host_close(&workspace->lock);
	janitor_dismiss(&workspace->janitor);
}

bool workspace_is_default_folder(const char *path)
{
	const char *found = strstr(path, "/sentryrun/" KEPT "/");
	return found && !strchr(found + strlen("/sentryrun/" KEPT "/"), '/');
}

void workspace_free(struct workspace *workspace)
{
	mem_free(workspace->folder);
	buffer_free(&workspace->remark);
}
