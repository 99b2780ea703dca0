// A hostile Sentry against the file gofer. The input is a byte that picks the transport, and then frames.
// They are served in a small tree in memory, after which all that was not granted for writing must be
// untouched.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "gofer/fs/gofer.h"
#include "gofer/fs/layer/layer.h"
#include "gofer/fs/layer/replay.h"
#include "platform/lockdown/landlock.h"
#include "platform/lockdown/privileges.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/temporary_tree.h"

#define MAX_REQUESTS 32
#define MAX_FILE_SIZE (16 * MIB)

// Short names are the ones that a fuzzer finds. "w" is a write grant, which holds the read grants "a/k" and
// "s", and "x" is protected in it. "t" is staged, and "c" is the change folder.
static const char *const folders[] = {"o", "r", "w", "w/a", "w/a/k", "w/x", "t", "t/a", "c"};
static const char *const files[] = {"o/f", "r/f", "w/f", "w/s", "w/a/k/f", "w/x/f", "t/f", "t/a/f"};
static const char *const untouchable[] = {".",       "o",   "o/f",   "r", "r/f", "w/s", "w/a/k",
					  "w/a/k/f", "w/x", "w/x/f", "t", "t/f", "t/a", "t/a/f"};
static const struct {
	const char *path;
	enum grant_access access;
	bool is_folder;
} granted[] = {
	{"w", GRANT_WRITE, true},   {"r", GRANT_READ, true},     {"w/a/k", GRANT_READ, true},
	{"w/s", GRANT_READ, false}, {"w/f", GRANT_WRITE, false}, {"t", GRANT_STAGE, true},
};

struct trial {
	int tree;
	struct fs_gofer gofer;
	struct cursor frames;
};

static void fill_tree(int tree)
{
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		ASSERT(mkdirat(tree, folders[i], 0755) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		SCOPED_FD int fd = openat(tree, files[i], O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
		ASSERT(host_write_all(fd, "text", 4) == 0);
	}
	ASSERT(symlinkat("../o", tree, "w/l") == 0 && mkfifoat(tree, "w/p", 0644) == 0);
}

// The gofer gets the frame as it would from a Sentry. False for one that is refused.
static bool receive(struct cursor *frames, struct wire_frame *frame)
{
	const uint8_t *start = frames->at;
	struct wire_header header;
	cursor_copy(frames, &header, sizeof header);
	cursor_take(frames, min_size(header.length, frames->left));
	int ends[2];
	if (frames->failed || (size_t)(frames->at - start) > sizeof *frame || wire_connect(ends) < 0)
		return false;
	ASSERT(host_write_all(ends[0], start, (size_t)(frames->at - start)) == 0);
	host_close(&ends[0]);
	SCOPED_FD int fd = ends[1];
	return wire_receive(fd, frame, NULL) == 0;
}

// Whatever the descriptor permits, a hostile Sentry does.
static void abuse(int fd)
{
	struct stat status;
	ASSERT(fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & (S_ISUID | S_ISGID)));
	ASSERT(write(fd, "x", 1) == 1 || errno == EBADF);
}

static void serve(struct fs_gofer *gofer, const struct wire_frame *frame)
{
	struct wire_request request = {
		.operation = frame->header.code, .body = wire_body(frame), .descriptor = -1};
	int result = fs_gofer_serve(gofer, &request);
	ASSERT(result < 0 || request.reply.length <= WIRE_MAX_BODY);
	buffer_free(&request.reply);
	SCOPED_FD int fd = request.descriptor;
	SCOPED_WIRE_BUNDLE struct wire_bundle bundle = request.bundle;
	if (fd >= 0 && request.operation != FS_WATCH)
		abuse(fd);
	for (size_t i = 0; i < bundle.count; i++)
		abuse(bundle.fds[i]);
}

// A thread of its own, so that Landlock can keep a faulty gofer inside the tree.
static void *serve_all(void *argument)
{
	static struct wire_frame frame;
	struct trial *trial = argument;
	struct landlock_grant tree = {trial->tree, LANDLOCK_WRITE};
	ASSERT(privileges_drop(0) == 0 && landlock_enter(&(struct landlock_rules){.grants = &tree, 1}) >= 0);
	for (int i = 0; i < MAX_REQUESTS && receive(&trial->frames, &frame); i++)
		serve(&trial->gofer, &frame);
	return NULL;
}

// Whoever reads the journal must find the entries that the gofer had.
static void check_journal(const struct fs_gofer *gofer)
{
	SCOPED_BUFFER struct buffer journal = {0};
	SCOPED_FD int fd = openat(gofer->store.folder, CHANGES_JOURNAL, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	ASSERT(host_read_all(fd, buffer_extend(&journal, gofer->journal.size), gofer->journal.size) == 0);
	struct list grants = {0};
	ASSERT(replay_journal(cursor_over(journal.data, journal.length), &grants) == 0);
	list_for_each(grant, &grants, struct replayed_grant, node) {
		const struct entry *top = &gofer->roots[grant->number].layer->entries.root;
		for (const struct entry *entry = top; entry; entry = entry_next(top, entry)) {
			SCOPED_BUFFER struct buffer path = {0};
			entry_add_path(entry, &path);
			const struct entry *replayed = entry_find(&grant->entries, buffer_text(&path));
			ASSERT(replayed ? replayed->kind == entry->kind && replayed->object == entry->object
					: entry_is_idle(entry));
		}
	}
	replay_free(&grants);
}

static void run_gofer(const char *path, int tree, struct cursor input)
{
	struct grant grants[ARRAY_SIZE(granted)];
	for (size_t i = 0; i < ARRAY_SIZE(granted); i++)
		grants[i] = (struct grant){mem_printf("%s/%s", path, granted[i].path), granted[i].access,
					   granted[i].is_folder, GRANT_PLAIN};
	SCOPED_MEM char *changes = mem_printf("%s/c", path);
	struct file_policy policy = {
		.grants = grants, .count = ARRAY_SIZE(grants), .changes = changes, .keeps_staged = true};
	ASSERT(strings_add(&policy.protect, "x") == 0);
	enum wire_transport transport = cursor_u8(&input) & 1 ? WIRE_STREAM : WIRE_SOCKET;
	struct trial trial = {.tree = tree, .frames = input};
	ASSERT(fs_gofer_open(&trial.gofer, &policy, transport, 0) == 0);
	pthread_t thread;
	ASSERT(pthread_create(&thread, NULL, serve_all, &trial) == 0 && pthread_join(thread, NULL) == 0);
	check_journal(&trial.gofer);
	fs_gofer_close(&trial.gofer);
	strings_free(&policy.protect);
	for (size_t i = 0; i < ARRAY_SIZE(grants); i++)
		mem_free(grants[i].path);
}

static void take_stock(int tree, struct stat stock[ARRAY_SIZE(untouchable)])
{
	ASSERT(fchmodat(tree, "w", 0755, 0) == 0 && fchmodat(tree, "w/a", 0755, 0) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(untouchable); i++) {
		ASSERT(fstatat(tree, untouchable[i], &stock[i], AT_SYMLINK_NOFOLLOW) == 0);
		stock[i].st_atim = (struct timespec){0};
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	signal(SIGXFSZ, SIG_IGN);
	ASSERT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MAX_FILE_SIZE, MAX_FILE_SIZE}) == 0);
	char path[PATH_MAX];
	ASSERT(temporary_tree_make("/dev/shm", path) == 0);
	SCOPED_FD int tree = open(path, O_PATH | O_CLOEXEC);
	fill_tree(tree);

	struct stat before[ARRAY_SIZE(untouchable)] = {0}, after[ARRAY_SIZE(untouchable)] = {0};
	take_stock(tree, before);
	run_gofer(path, tree, cursor_over(data, size));
	take_stock(tree, after);
	ASSERT(memcmp((const char *)before, (const char *)after, sizeof before) == 0);
	ASSERT(temporary_tree_remove(path) == 0);
	return 0;
}
