#include "tests/fuzz/kernel.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "sentry/fs/dev/dev.h"
#include "sentry/fs/proc/proc.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/fs/tty/pts.h"
#include "sentry/loader/exec.h"
#include "sentry/net/network.h"
#include "sentry/task/init.h"
#include "sentry/task/task.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "syscalls/dispatch.h"
#include "tests/fuzz/fake_platform.h"
#include "tests/guest/tiny_program.h"

#define PROGRAM_PATH "/tmp/program"
#define ORDINARY_USER 1000
#define SCRATCH_CAPACITY (16 * MIB)
// Tasks that all sleep for this many turns, and then this long, are taken to be stuck.
#define IDLE_TURNS_MAX 16
#define PATIENCE (200 * MICROSECOND)

static struct {
	const void *program;
	size_t size;
	bool as_root;
} job;

static int doorbell = -1;
static sem_t finished;
static struct fiber *driver;
static struct path scratch;

static void write_program(const char *path, const void *bytes, size_t size)
{
	SCOPED_FILE struct file *file = NULL;
	ASSERT(path_open(location_at_cwd(NULL, path), O_WRONLY | O_CREAT, 0755, &file) == 0);
	struct io io = io_from_local(NULL, (void *)bytes, size);
	ASSERT(file_write(file, &io, NULL, 0) == (long)size);
}

static int scratch_filesystem_create(struct inode **out)
{
	return tmpfs_new(ACCESSPERMS, 0, 0, out);
}

static void mount_new(const char *at, int (*create)(struct inode **))
{
	SCOPED_INODE struct inode *root = NULL;
	ASSERT(create(&root) == 0 && mount_add(at, root, MOUNT_DEVICES) == 0);
}

static void boot(void)
{
	const struct init_options options = {
		.dispatch = syscall_dispatch,
		.hostname = "fuzz",
		.task_limit = 16,
		.open_file_limit = 64,
		.memory_bytes = GIB,
		.cpu_count = 2,
	};
	tmpfs_set_capacity(SCRATCH_CAPACITY);
	ASSERT(mounts_init() == 0 && init_start(&options) == 0);
	network_boot(-1, SHARE_NOTHING);
	mount_new("/dev", dev_filesystem_create);
	mount_new("/dev/pts", pts_filesystem_create);
	mount_new("/proc", proc_filesystem_create);
	mount_new("/tmp", scratch_filesystem_create);
	ASSERT(path_lookup(location_at_cwd(NULL, "/tmp"), 0, &scratch) == 0);
}

static int start_program(struct task *task, void *unused)
{
	credentials_put(task->credentials);
	uid_t user = job.as_root ? 0 : ORDINARY_USER;
	task->credentials = credentials_create(user, user);
	task->files = fd_table_new();
	task->fs = fs_context_new(022);
	ASSERT(task->credentials && task->files && task->fs &&
	       fs_context_set_cwd(task->fs, NULL, &scratch) == 0);
	return exec_program(task, PROGRAM_PATH, (char *[]){"program", NULL}, (char *[]){"NAME=value", NULL});
}

static void kill_everything(void)
{
	for (struct process *process = process_next(process_next(NULL)); process;
	     process = process_next(process))
		process_kill(process, SIGKILL);
}

// A task that outlives SIGKILL keeps this from returning, which the fuzzer reports as a timeout.
static void await_end(struct process *command)
{
	for (int idle_turns = 0; task_statistics()->tasks > 1;) {
		uint64_t runs = fake_workload.runs;
		fiber_yield();
		idle_turns = runs == fake_workload.runs ? idle_turns + 1 : 0;
		if (command && command->zombie && !command->reaped)
			init_wait(command);
		if (idle_turns < IDLE_TURNS_MAX)
			continue;
		fiber_sleep(deadline_after(PATIENCE));
		if (runs == fake_workload.runs)
			kill_everything();
	}
}

static void empty_scratch(void)
{
	while (!list_is_empty(&scratch.dentry->children)) {
		struct dentry *leaf = scratch.dentry;
		while (!list_is_empty(&leaf->children))
			leaf = list_first(&leaf->children, struct dentry, sibling);
		SCOPED_DENTRY struct dentry *held = dentry_get(leaf);
		ASSERT(!held->inode || name_unlink(held) == 0);
		dentry_detach(held);
	}
	scratch.dentry->inode->attributes.mode = S_IFDIR | ACCESSPERMS;
}

static void run_job(void)
{
	const struct tiny_program tiny = tiny_program(ET_DYN);
	write_program(KERNEL_TINY_PROGRAM, &tiny, sizeof(tiny));
	write_program(PROGRAM_PATH, job.program, job.size);
	SCOPED_PROCESS struct process *command = NULL;
	int error = init_spawn(&(struct command){.start = start_program}, &command);
	ASSERT(error <= 0);
	await_end(command);
	empty_scratch();
}

static void ring(struct host_watch *watch, uint32_t events)
{
	fiber_wake(driver);
}

static void drive(void *unused)
{
	static struct host_watch watch = {.ready = ring};
	driver = fiber_self();
	boot();
	ASSERT(host_watch_start(&watch, doorbell, EPOLLIN) == 0);
	for (;;) {
		eventfd_t count;
		while (eventfd_read(doorbell, &count) != 0)
			fiber_sleep(NEVER);
		run_job();
		sem_post(&finished);
	}
}

static void *run_kernel(void *unused)
{
	fiber_main(drive, NULL);
}

void kernel_run(const void *program, size_t size, bool as_root)
{
	if (doorbell < 0) {
		pthread_t thread;
		doorbell = eventfd(0, EFD_NONBLOCK);
		ASSERT(doorbell >= 0 && sem_init(&finished, 0, 0) == 0);
		ASSERT(pthread_create(&thread, NULL, run_kernel, NULL) == 0);
	}
	job.program = program;
	job.size = size;
	job.as_root = as_root;
	ASSERT(eventfd_write(doorbell, 1) == 0);
	while (sem_wait(&finished) != 0)
		ASSERT(errno == EINTR);
}
