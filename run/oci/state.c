#include "run/oci/state.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/json.h"
#include "base/pidfd.h"
#include "run/changes/disk.h"

#define RECORD_NAME "state.json"
#define DRAFT_NAME "state.new"
#define ALIVE_NAME "alive"
#define ROOT_NAME "sentryrun-oci"
// A command that is still at work can add a file, but only so many.
#define REMOVAL_ATTEMPTS 8
#define OPEN_FOLDERS 8

static const char *const status_names[] = {"creating", "created", "running", "paused", "stopped"};

const char *status_name(enum container_status status)
{
	return status_names[status];
}

static bool is_valid_id(const char *id)
{
	static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+.-";
	size_t length = strspn(id, allowed);
	return length > 0 && length <= NAME_MAX && !id[length] && strcmp(id, ".") != 0 &&
	       strcmp(id, "..") != 0;
}

// An engine without root runs us as the root of a user namespace, who cannot write to /run.
static char *find_root(const char *given)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");
	char folder[PATH_MAX];
	if (given && given[0] != '/')
		return getcwd(folder, sizeof folder) ? mem_printf("%s/%s", folder, given) : NULL;
	if (given)
		return mem_strdup(given);
	bool is_own = runtime && runtime[0] == '/' && access("/run", W_OK) < 0;
	return mem_printf("%s/" ROOT_NAME, is_own ? runtime : "/run");
}

static int locate(const char *root, const char *id, struct state *out, struct failure *failure)
{
	*out = STATE_NONE;
	out->id = id;
	if (!is_valid_id(id))
		return refuse(failure, "\"%s\" cannot be a container's id: use letters, digits and _+.-",
			      escaped(id).text);
	SCOPED_MEM char *folder = find_root(root);
	out->path = folder ? mem_printf("%s/%s", folder, id) : NULL;
	return out->path ? 0 : out_of_memory(failure);
}

// Its hooks are run as whoever asks, so it must be that user's own.
static int open_folder(struct state *state)
{
	struct stat status;
	state->folder = (int)host_result(open(state->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
	if (state->folder < 0)
		return state->folder;
	return fstat(state->folder, &status) == 0 && status.st_uid == geteuid() ? 0 : -EACCES;
}

static int make_parents(char *path)
{
	int error = 0;
	for (char *slash = path; error == 0 && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(path, 0711) < 0 && errno != EEXIST)
			error = host_error();
		*slash = '/';
	}
	return error;
}

int state_create(const char *root, const char *id, struct state *out, struct failure *failure)
{
	int error = locate(root, id, out, failure);
	if (error < 0)
		return error;
	error = make_parents(out->path);
	if (error == 0)
		error = (int)host_result(mkdir(out->path, 0700));
	if (error == -EEXIST)
		return refuse(failure, "container %s already exists", id);
	if (error == 0 && (error = open_folder(out)) < 0)
		rmdir(out->path);
	if (error < 0)
		return refuse(failure, "cannot keep state in %s: %s; choose another folder with --root",
			      escaped(out->path).text, strerror(-error));
	return 0;
}

static void load_record(struct state *state)
{
	SCOPED_BUFFER struct buffer text = {0};
	json_decref(TAKE(state->record));
	if (disk_read(state->folder, RECORD_NAME, 2 * CONFIG_MAX_BYTES, &text) == 0)
		state->record = json_loads(buffer_text(&text), 0, NULL);
	const char *status, *bundle;
	if (json_unpack(state->record, "{ss ss}", "status", &status, "bundle", &bundle) != 0)
		json_decref(TAKE(state->record));
}

int state_find(const char *root, const char *id, struct state *out, struct failure *failure)
{
	int error = locate(root, id, out, failure);
	if (error < 0)
		return error;
	error = open_folder(out);
	if (error == 0)
		load_record(out);
	else if (error == -ENOENT)
		failure_set(failure, "container %s does not exist", id);
	else
		failure_set(failure, "cannot read the state in %s: %s", escaped(out->path).text,
			    strerror(-error));
	return error;
}

static int require_record(const struct state *state, struct failure *failure)
{
	if (state->record)
		return 0;
	return refuse(failure,
		      "the state of container %s is missing or damaged; remove it with delete --force",
		      state->id);
}

int state_open(const char *root, const char *id, struct state *out, struct failure *failure)
{
	int error = state_find(root, id, out, failure);
	return error < 0 ? error : require_record(out, failure);
}

void state_close(struct state *state)
{
	host_close(&state->folder);
	host_close(&state->lock);
	mem_free(TAKE(state->path));
	json_decref(TAKE(state->record));
}

int state_list(const char *root, struct strings *ids, struct failure *failure)
{
	SCOPED_MEM char *path = find_root(root);
	if (!path)
		return out_of_memory(failure);
	DIR *folder = opendir(path);
	if (!folder && errno != ENOENT)
		return refuse(failure, "cannot list %s: %s", escaped(path).text, strerror(errno));
	int error = 0;
	for (const struct dirent *entry; folder && error == 0 && (entry = readdir(folder));)
		if (is_valid_id(entry->d_name))
			error = strings_add(ids, entry->d_name);
	if (folder)
		closedir(folder);
	strings_sort_unique(ids);
	return error < 0 ? out_of_memory(failure) : 0;
}

int state_lock(struct state *state, struct failure *failure)
{
	state->lock = openat(state->folder, CONFIG_NAME, O_RDONLY | O_CLOEXEC);
	if (state->lock < 0 || flock(state->lock, LOCK_EX) < 0)
		return refuse(failure, "cannot lock container %s: %s", state->id, strerror(errno));
	load_record(state);
	return require_record(state, failure);
}

static int write_file(const struct state *state, const char *name, const struct buffer *text,
		      struct failure *failure)
{
	SCOPED_FD int fd = (int)host_result(
		openat(state->folder, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
	int error = fd < 0 ? fd : text->failed ? -ENOMEM : host_write_all(fd, text->data, text->length);
	if (error == 0)
		error = (int)host_result(renameat(state->folder, DRAFT_NAME, state->folder, name));
	if (error < 0)
		failure_set(failure, "cannot write %s/%s: %s", escaped(state->path).text, name,
			    strerror(-error));
	return error;
}

int state_save(struct state *state, enum container_status status, struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	if (json_object_set_new(state->record, "status", json_string(status_name(status))) < 0)
		return out_of_memory(failure);
	json_add_line(json_incref(state->record), &text);
	return write_file(state, RECORD_NAME, &text, failure);
}

int state_keep_config(const struct state *state, const struct buffer *text, struct failure *failure)
{
	return write_file(state, CONFIG_NAME, text, failure);
}

int state_load_config(const struct state *state, enum config_part part, struct config *out,
		      struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	const char *bundle = json_string_value(json_object_get(state->record, "bundle"));
	int error = disk_read(state->folder, CONFIG_NAME, 2 * CONFIG_MAX_BYTES, &text);
	if (error < 0)
		return refuse(failure, "cannot read %s/" CONFIG_NAME ": %s", escaped(state->path).text,
			      strerror(-error));
	return config_parse(buffer_text(&text), bundle ? bundle : "/", part, out, failure);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int state_remove(const struct state *state, struct failure *failure)
{
	int error = -ENOTEMPTY;
	for (int attempt = 0; error == -ENOTEMPTY && attempt < REMOVAL_ATTEMPTS; attempt++)
		error = (int)host_result(
			nftw(state->path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT));
	if (error < 0 && error != -ENOENT)
		return refuse(failure, "cannot remove %s: %s", escaped(state->path).text, strerror(-error));
	return 0;
}

// The descriptor stays open for good. No child inherits a lock of this kind.
int state_claim(struct state *state, struct failure *failure)
{
	int fd = openat(state->folder, ALIVE_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
		return refuse(failure, "cannot lock %s/" ALIVE_NAME ": %s", escaped(state->path).text,
			      strerror(errno));
	state->own_pid = getpid();
	return 0;
}

pid_t state_supervisor(const struct state *state)
{
	if (state->own_pid)
		return state->own_pid;
	struct flock lock = {.l_type = F_WRLCK};
	SCOPED_FD int fd = openat(state->folder, ALIVE_NAME, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool is_held = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	return is_held && lock.l_pid > 0 ? lock.l_pid : 0;
}

// If it holds the lock still, its number has not gone to another process meanwhile.
int state_open_supervisor(const struct state *state)
{
	pid_t pid = state_supervisor(state);
	SCOPED_FD int pidfd = pid ? host_pidfd_open(pid) : -ESRCH;
	return pidfd < 0 || state_supervisor(state) == pid ? take_fd(&pidfd) : -ESRCH;
}

enum container_status state_status(const struct state *state)
{
	const char *name = json_string_value(json_object_get(state->record, "status"));
	if (!state_supervisor(state))
		return STATUS_STOPPED;
	for (enum container_status status = 0; name && status < STATUS_STOPPED; status++)
		if (strcmp(name, status_name(status)) == 0)
			return status;
	return STATUS_CREATING;
}

json_t *state_describe(const struct state *state)
{
	pid_t pid = state_supervisor(state);
	json_t *out = json_pack("{ss ss si ss}", "ociVersion", OCI_VERSION, "id", state->id, "pid", pid,
				"status", status_name(pid ? state_status(state) : STATUS_STOPPED));
	static const char *const recorded[] = {"bundle", "rootfs", "created", "annotations", "owner"};
	for (size_t i = 0; i < ARRAY_SIZE(recorded); i++)
		json_object_set(out, recorded[i], json_object_get(state->record, recorded[i]));
	return out;
}
