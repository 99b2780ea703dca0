// The life of processes and threads: clone, exit, wait, groups, sessions and job control.
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/pidfd.h"
#include "tests/guest/scenario.h"

static void exit_with_7(void)
{
	_exit(7);
}

static void *spin(void *unused)
{
	for (volatile bool going = true; going;)
		continue;
	return NULL;
}

static void *sleep_in_thread(void *unused)
{
	sleep_for_ever();
}

static pthread_t start_thread(void *(*body)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
	return thread;
}

static int next_fatal_signal(void)
{
	int status = 0;
	CHECK(wait(&status) > 0 && WIFSIGNALED(status));
	return WTERMSIG(status);
}

static void zombie_stays_until_reaped(void)
{
	pid_t child = child_running(exit_with_7);
	siginfo_t info;
	CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
	CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 7);
	CHECK(kill(child, SIGKILL) == 0);
	CHECK(outcome_of(child) == 7);
	CHECK_FAILS(kill(child, 0), ESRCH);
	CHECK_FAILS(wait(NULL), ECHILD);
}

static void wait_selects_by_group(void)
{
	pid_t sleeper = child_running(sleep_for_ever), quick = child_running(exit_with_7);
	CHECK(setpgid(sleeper, sleeper) == 0);
	CHECK(waitpid(-sleeper, NULL, WNOHANG) == 0);
	CHECK(waitpid(0, NULL, 0) == quick);
	CHECK_FAILS(waitpid(0, NULL, 0), ECHILD);
	CHECK(kill(-sleeper, SIGTERM) == 0 && outcome_of(sleeper) == -SIGTERM);
	CHECK_FAILS(waitpid(-1, NULL, WEXITED), EINVAL);
}

static void ignoring_sigchld_reaps_children(void)
{
	signal(SIGCHLD, SIG_IGN);
	child_running(exit_with_7);
	CHECK_FAILS(wait(NULL), ECHILD);
}

static void child_with_another_exit_signal_needs_wclone(void)
{
	long child = syscall(SYS_clone, SIGURG, 0, 0, 0, 0);
	if (child == 0)
		_exit(0);
	CHECK_FAILS(wait(NULL), ECHILD);
	CHECK(waitpid(-1, NULL, __WCLONE) == child);
}

static void leave_a_sleeping_child(void)
{
	await_sleep(child_running(sleep_for_ever));
}

static void subreaper_gets_an_orphan_and_its_death_signal(void)
{
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	CHECK(outcome_of(child_running(leave_a_sleeping_child)) == 0);
	CHECK(next_fatal_signal() == SIGKILL);
}

static void exit_beside_busy_threads(void)
{
	start_thread(spin);
	start_thread(sleep_in_thread);
	_exit(7);
}

static void exit_group_ends_every_thread(void)
{
	CHECK(outcome_of(child_running(exit_beside_busy_threads)) == 7);
}

static pthread_t main_thread;

static void *exit_after_main(void *unused)
{
	CHECK(pthread_join(main_thread, NULL) == 0);
	_exit(7);
}

static void end_main_thread_first(void)
{
	main_thread = pthread_self();
	start_thread(exit_after_main);
	syscall(SYS_exit, 0);
}

static void process_outlives_its_leader(void)
{
	CHECK(outcome_of(child_running(end_main_thread_first)) == 7);
}

static void *execute_shell(void *unused)
{
	execl("/bin/sh", "sh", "-c", "test $(ls /proc/$$/task) = $$ && exit 7", NULL);
	_exit(1);
}

static void execute_from_a_thread(void)
{
	start_thread(sleep_in_thread);
	start_thread(execute_shell);
	spin(NULL);
}

static void exec_from_a_thread_takes_the_leaders_id(void)
{
	CHECK(outcome_of(child_running(execute_from_a_thread)) == 7);
}

static int store_and_exit(void *word)
{
	usleep(1000);
	*(int *)word = 1;
	return 7;
}

static void vfork_shares_memory_and_holds_the_parent(void)
{
	static char stack[64 * 1024] __attribute__((aligned(16)));
	int word = 0;
	pid_t child = clone(store_and_exit, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &word);
	CHECK(word == 1 && outcome_of(child) == 7);
}

static void clone_refuses_contradictions(void)
{
	CHECK_FAILS(syscall(SYS_clone, CLONE_THREAD, 0, 0, 0, 0), EINVAL);
	CHECK_FAILS(syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0), EINVAL);
	struct clone_args args[2] = {{.stack_size = 4096}};
	CHECK_FAILS(syscall(SYS_clone3, args, sizeof args[0]), EINVAL);
	CHECK_FAILS(syscall(SYS_clone3, args, 8), EINVAL);
	CHECK_FAILS(syscall(SYS_clone3, NULL, sizeof args[0]), EFAULT);
	args[0] = (struct clone_args){.flags = CLONE_PIDFD, .pidfd = 1};
	CHECK_FAILS(syscall(SYS_clone3, args, sizeof args[0]), EFAULT);
	args[1].tls = 1;
	CHECK_FAILS(syscall(SYS_clone3, args, sizeof args), E2BIG);
	CHECK_FAILS(waitpid(-1, NULL, __WALL), ECHILD);
}

static void pidfd_follows_its_process(void)
{
	pid_t child = child_running(sleep_for_ever);
	struct pollfd watch = {(int)syscall(SYS_pidfd_open, child, O_NONBLOCK), POLLIN, 0};
	siginfo_t info;
	CHECK(fcntl(watch.fd, F_GETFD) == FD_CLOEXEC && poll(&watch, 1, 0) == 0);
	CHECK_FAILS(waitid(P_PIDFD, watch.fd, &info, WEXITED), EAGAIN);
	CHECK(syscall(SYS_pidfd_send_signal, watch.fd, SIGTERM, NULL, 0) == 0);
	CHECK(poll(&watch, 1, -1) == 1);
	CHECK(waitid(P_PIDFD, watch.fd, &info, WEXITED) == 0 && info.si_status == SIGTERM);
	CHECK_FAILS(syscall(SYS_pidfd_send_signal, watch.fd, 0, NULL, 0), ESRCH);
}

static void proc_folder_serves_as_a_pidfd(void)
{
	CHECK(syscall(SYS_pidfd_send_signal, open("/proc/self", O_DIRECTORY), 0, NULL, 0) == 0);
	CHECK_FAILS(syscall(SYS_pidfd_send_signal, open("/proc", O_DIRECTORY), 0, NULL, 0), EBADF);
}

static void groups_stay_within_a_session(void)
{
	pid_t outer_group = getpgrp(), child = child_running(sleep_for_ever);
	CHECK(setsid() == getpid() && getsid(0) == getpid() && getpgrp() == getpid());
	CHECK_FAILS(setsid(), EPERM);
	CHECK_FAILS(setpgid(0, outer_group), EPERM);
	CHECK_FAILS(setpgid(child, child), EPERM);
	CHECK_FAILS(setpgid(getppid(), 0), ESRCH);
	CHECK(kill(child, SIGKILL) == 0 && outcome_of(child) == -SIGKILL);
}

static void run_several_threads(void)
{
	start_thread(sleep_in_thread);
	start_thread(spin);
	sleep_for_ever();
}

static void stop_and_continue_are_each_reported_once(void)
{
	pid_t child = child_running(run_several_threads);
	for (int round = 0; round < 20; round++) {
		int status = 0;
		CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
		CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
		CHECK(waitpid(child, &status, WUNTRACED | WCONTINUED | WNOHANG) == 0);
		CHECK(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child);
		CHECK(WIFCONTINUED(status));
	}
	CHECK(kill(child, SIGSTOP) == 0 && kill(child, SIGKILL) == 0 && outcome_of(child) == -SIGKILL);
}

static void orphaned_group_ignores_terminal_stops(void)
{
	signal(SIGTSTP, SIG_DFL);
	CHECK(setsid() > 0 && raise(SIGTSTP) == 0);
}

static void leave_a_stopped_job(void)
{
	CHECK(setsid() > 0);
	pid_t job = fork_child();
	if (job == 0) {
		signal(SIGHUP, SIG_DFL);
		CHECK(setpgid(0, 0) == 0 && raise(SIGSTOP) == 0);
		_exit(1);
	}
	CHECK(waitpid(job, NULL, WUNTRACED) == job);
}

static void stopped_job_is_hung_up_when_orphaned(void)
{
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	CHECK(outcome_of(child_running(leave_a_stopped_job)) == 0);
	CHECK(next_fatal_signal() == SIGHUP);
}

static void fork_many(void)
{
	for (int i = 0; i < 100; i++) {
		if (fork_child() == 0)
			sleep_for_ever();
	}
	sleep_for_ever();
}

static void group_signal_reaches_a_child_being_forked(void)
{
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	for (int round = 0; round < 5; round++) {
		pid_t forker = fork_child();
		if (forker == 0 && setpgid(0, 0) == 0)
			fork_many();
		CHECK(setpgid(forker, forker) == 0);
		usleep(round * 700);
		CHECK(kill(-forker, SIGTERM) == 0);
		while (wait(NULL) > 0)
			continue;
		CHECK(errno == ECHILD);
	}
}

static void use_some_cpu_time(void)
{
	while (clock() < CLOCKS_PER_SEC / 20) {
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	}
}

static void child_usage_counts_once_reaped(void)
{
	struct rusage child, children;
	CHECK(wait4(child_running(use_some_cpu_time), NULL, 0, &child) > 0);
	CHECK(getrusage(RUSAGE_CHILDREN, &children) == 0);
	CHECK(child.ru_utime.tv_sec > 0 || child.ru_utime.tv_usec + child.ru_stime.tv_usec >= 30000);
	CHECK(child.ru_maxrss > 0 && children.ru_maxrss == child.ru_maxrss);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(zombie_stays_until_reaped),
		SCENARIO(wait_selects_by_group),
		SCENARIO(ignoring_sigchld_reaps_children),
		SCENARIO(child_with_another_exit_signal_needs_wclone),
		SCENARIO(subreaper_gets_an_orphan_and_its_death_signal),
		SCENARIO(exit_group_ends_every_thread),
		SCENARIO(process_outlives_its_leader),
		SCENARIO(exec_from_a_thread_takes_the_leaders_id),
		SCENARIO(vfork_shares_memory_and_holds_the_parent),
		SCENARIO(clone_refuses_contradictions),
		SCENARIO(pidfd_follows_its_process),
		SCENARIO(proc_folder_serves_as_a_pidfd),
		SCENARIO(groups_stay_within_a_session),
		SCENARIO(stop_and_continue_are_each_reported_once),
		SCENARIO(orphaned_group_ignores_terminal_stops),
		SCENARIO(stopped_job_is_hung_up_when_orphaned),
		SCENARIO(group_signal_reaches_a_child_being_forked),
		SCENARIO(child_usage_counts_once_reaped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
