// Guard S7: the bytes of a result that no field uses are zeros, and not what the kernel last had there.
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "tests/guest/file_fixture.h"

static void assert_zeros(const void *start, const void *end)
{
	for (const char *byte = start; byte < (const char *)end; byte++)
		assert_int_equal(*byte, 0);
}

// Fills the result with ones, and has a long path pass through the kernel's stack.
static void *soiled(void *result, size_t size)
{
	char path[4000] = {0};
	memset(path, 'x', sizeof(path) - 1);
	assert_fails(access(path, F_OK), ENAMETOOLONG);
	return memset(result, 0xff, size);
}
#define SOILED(result) soiled(&(result), sizeof(result))

static void of_files(void **state)
{
	int fd = open_with_text("file", "");
	struct stat status;
	assert_succeeds(syscall(SYS_fstat, fd, SOILED(status)));
	assert_zeros(&status.st_gid + 1, &status.st_rdev);
	assert_zeros(&status.st_ctim + 1, &status + 1);
	struct statx extended;
	assert_succeeds(statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, SOILED(extended)));
	assert_zeros(&extended.stx_mode + 1, &extended.stx_ino);
	assert_zeros(&extended.stx_mtime.tv_nsec + 1, &extended.stx_mtime + 1);
	struct statfs filesystem;
	assert_succeeds(fstatfs(fd, SOILED(filesystem)));
	assert_zeros(filesystem.f_spare, &filesystem + 1);
}

static void of_the_machine(void **state)
{
	struct utsname names;
	assert_succeeds(uname(SOILED(names)));
	assert_zeros(strchr(names.sysname, '\0'), names.nodename);
	assert_zeros(strchr(names.release, '\0'), names.version);
	struct sysinfo figures;
	assert_succeeds(sysinfo(SOILED(figures)));
	assert_zeros(&figures.procs + 1, &figures.totalhigh);
	assert_zeros(&figures.mem_unit + 1, &figures + 1);
}

static void of_signals(void **state)
{
	stack_t stack;
	assert_succeeds(sigaltstack(NULL, SOILED(stack)));
	assert_zeros(&stack.ss_flags + 1, &stack.ss_size);
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	assert_succeeds(sigprocmask(SIG_BLOCK, &set, NULL));
	siginfo_t info;
	assert_succeeds(kill(getpid(), SIGUSR1));
	assert_int_equal(sigwaitinfo(&set, SOILED(info)), SIGUSR1);
	assert_zeros(&info.si_code + 1, &info.si_pid);
	assert_zeros(&info.si_uid + 1, &info + 1);
	struct signalfd_siginfo record;
	assert_succeeds(kill(getpid(), SIGUSR1));
	assert_int_equal(read(signalfd(-1, &set, 0), SOILED(record), sizeof(record)), sizeof(record));
	assert_zeros(&record.ssi_uid + 1, &record + 1);
}

static void of_sockets(void **state)
{
	struct sockaddr_in name;
	socklen_t length = sizeof(name);
	assert_succeeds(
		getsockname(socket(AF_INET, SOCK_DGRAM, 0), (struct sockaddr *)SOILED(name), &length));
	assert_zeros(name.sin_zero, &name + 1);
}

static void assert_padded(const struct ipc_perm *permissions)
{
	assert_zeros(&permissions->__seq + 1, permissions + 1);
}

static void of_ipc_objects(void **state)
{
	int id = msgget(IPC_PRIVATE, 0600);
	struct msqid_ds queue;
	assert_succeeds(msgctl(id, IPC_STAT, SOILED(queue)) | msgctl(id, IPC_RMID, NULL));
	assert_padded(&queue.msg_perm);
	id = semget(IPC_PRIVATE, 1, 0600);
	struct semid_ds set;
	assert_succeeds(semctl(id, 0, IPC_STAT, SOILED(set)) | semctl(id, 0, IPC_RMID));
	assert_padded(&set.sem_perm);
	id = shmget(IPC_PRIVATE, 1, 0600);
	struct shmid_ds segment;
	assert_succeeds(shmctl(id, IPC_STAT, SOILED(segment)) | shmctl(id, IPC_RMID, NULL));
	assert_padded(&segment.shm_perm);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(of_files),          cmocka_unit_test(of_the_machine), cmocka_unit_test(of_signals),
		cmocka_unit_test(of_sockets), cmocka_unit_test(of_ipc_objects),
	};
	return run_file_tests(tests);
}
