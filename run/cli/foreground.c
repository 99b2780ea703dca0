#include "run/cli/foreground.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "platform/lockdown/privileges.h"
#include "policy/path.h"
#include "run/terminal.h"

#define SENTRY_STACK_LIMIT (8 * MIB)

static const int passed_signals[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
				     SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP};

struct foreground {
	struct sandbox *sandbox;
	struct terminal terminal;
	int signals; // a signalfd
	int parent;  // a pidfd, or -1 if the parent lies outside our pid namespace
	bool asked_to_stop;
};

static void put_null_device_on(int fd)
{
	int null = open("/dev/null", O_RDWR);
	if (null >= 0 && null != fd) {
		dup2(null, fd);
		close(null);
	}
}

struct inheritance foreground_inherit(void)
{
	struct inheritance inheritance = {.parent = getppid()};
	for (int fd = 0; fd < 3; fd++) {
		inheritance.stdio[fd] = fcntl(fd, F_GETFD) < 0 ? -1 : fd;
		if (inheritance.stdio[fd] < 0)
			put_null_device_on(fd);
	}
	return inheritance;
}

static void record_inherited_state(struct job_options *options)
{
	options->umask = umask(0);
	umask(options->umask);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &options->limits[resource]);
	for (int signal = 1; signal < NSIG; signal++) {
		struct sigaction action;
		if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			options->ignored_signals |= UINT64_C(1) << (signal - 1);
	}
}

// The helpers inherit these. The stack limit decides where the host puts the vDSO, which must lie high.
static void adjust_limits(const struct job_options *options)
{
	struct rlimit files = options->limits[RLIMIT_NOFILE];
	struct rlimit stack = options->limits[RLIMIT_STACK];
	files.rlim_cur = files.rlim_max;
	stack.rlim_cur = min_size(stack.rlim_max, SENTRY_STACK_LIMIT);
	setrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_STACK, &stack);
}

// -ESRCH if the parent has died already.
static int watch_parent(struct foreground *foreground, pid_t parent)
{
	if (parent == 0)
		return 0;
	foreground->parent = (int)host_result(syscall(SYS_pidfd_open, parent, 0));
	if (foreground->parent < 0)
		return foreground->parent;
	return getppid() == parent ? 0 : -ESRCH;
}

static int watch_signals(struct foreground *foreground)
{
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(passed_signals); i++)
		sigaddset(&set, passed_signals[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	foreground->signals = (int)host_result(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
	return foreground->signals < 0 ? foreground->signals : 0;
}

static char *find_helper_folder(void)
{
	char program[PATH_MAX] = {0};
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return NULL;
	return path_clean(program, "../libexec");
}

static int start(struct foreground *foreground, const struct inheritance *inheritance, struct launch *launch,
		 struct job_options *options, struct failure *failure)
{
	SCOPED_MEM char *helper_folder = find_helper_folder();
	if (!helper_folder)
		return refuse(failure, "cannot find my own program; is /proc mounted?");
	record_inherited_state(options);
	adjust_limits(options);

	SCOPED_FD int terminal_channel = -1;
	int error = watch_parent(foreground, inheritance->parent);
	if (error == 0)
		error = watch_signals(foreground);
	if (error == 0)
		error = (int)host_result(prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (error == 0)
		error = privileges_hide_memory();
	if (error == 0)
		error = terminal_open(&foreground->terminal, &terminal_channel);
	if (error < 0)
		return refuse(failure, "cannot start: %s",
			      error == -ESRCH ? "the process that started me is gone" : strerror(-error));

	options->can_suspend = true;
	launch->helper_folder = helper_folder;
	launch->terminal_channel = terminal_channel;
	memcpy(launch->stdio, inheritance->stdio, sizeof(launch->stdio));
	return sandbox_start(launch, &foreground->sandbox, failure);
}

// Stops this process as `signal` would have, and says whether it did: the host spares an orphaned group.
static bool stop_self(int signal)
{
	sigset_t stop, resume, before;
	sigemptyset(&stop);
	sigaddset(&stop, signal);
	sigemptyset(&resume);
	sigaddset(&resume, SIGCONT);
	sigprocmask(SIG_BLOCK, &resume, &before);
	raise(signal);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	bool was_stopped = sigtimedwait(&resume, NULL, &(struct timespec){0}) == SIGCONT;
	sigprocmask(SIG_SETMASK, &before, NULL);
	return was_stopped;
}

static bool suspend(void *context, int signal)
{
	struct foreground *foreground = context;
	sandbox_freeze(foreground->sandbox, true);
	bool was_stopped = stop_self(signal);
	sandbox_freeze(foreground->sandbox, false);
	return was_stopped;
}

// A stop that came from inside is the sandbox's own affair, unless it is the kind that a program at a
// terminal sends itself to get back to the shell. Following any other would freeze whoever was going to
// continue it.
static void follow_stop(struct foreground *foreground, int signal)
{
	if (!foreground->asked_to_stop && (signal == SIGSTOP || foreground->terminal.fd < 0))
		return;
	foreground->asked_to_stop = false;
	suspend(foreground, signal == SIGSTOP ? SIGTSTP : signal);
	sandbox_send(foreground->sandbox, NOTE_CONTINUE, 0);
}

static void pass_signals(struct foreground *foreground)
{
	struct signalfd_siginfo info;
	while (read(foreground->signals, &info, sizeof(info)) == sizeof(info)) {
		bool from_terminal =
			info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP && info.ssi_signo != SIGALRM;
		foreground->asked_to_stop |= info.ssi_signo == SIGTSTP;
		sandbox_send(foreground->sandbox, from_terminal ? NOTE_TERMINAL_SIGNAL : NOTE_SIGNAL,
			     (int)info.ssi_signo);
	}
}

static struct sandbox_event supervise(struct foreground *foreground)
{
	enum {
		SANDBOX,
		SIGNALS,
		PARENT,
		TERMINAL,
		WATCHED_COUNT
	};
	for (;;) {
		struct pollfd watched[WATCHED_COUNT] = {
			[SANDBOX] = {sandbox_descriptor(foreground->sandbox), POLLIN, 0},
			[SIGNALS] = {foreground->signals, POLLIN, 0},
			[PARENT] = {foreground->parent, POLLIN, 0},
			[TERMINAL] = {foreground->terminal.channel, POLLIN, 0},
		};
		poll(watched, WATCHED_COUNT, -1);
		if (watched[PARENT].revents)
			return (struct sandbox_event){SANDBOX_ENDED, W_EXITCODE(0, SIGKILL)};
		if (watched[SIGNALS].revents)
			pass_signals(foreground);
		if (watched[TERMINAL].revents)
			terminal_serve(&foreground->terminal, suspend, foreground);
		if (!watched[SANDBOX].revents)
			continue;
		struct sandbox_event event = sandbox_poll(foreground->sandbox);
		if (event.state == SANDBOX_STOPPED)
			follow_stop(foreground, event.value);
		else if (event.state != SANDBOX_RUNNING)
			return event;
	}
}

struct sandbox_event foreground_run(const struct inheritance *inheritance, const struct policy *policy,
				    struct job *job, bool quiet, struct failure *failure)
{
	struct foreground foreground = {.terminal = {.fd = -1, .channel = -1}, .signals = -1, .parent = -1};
	struct launch launch = {.policy = policy, .job = job, .quiet = quiet};
	struct sandbox_event end = {SANDBOX_BROKEN, 0};
	if (start(&foreground, inheritance, &launch, &job->options, failure) == 0) {
		// From here the workload alone holds them, so the other ends see it close them.
		put_null_device_on(STDIN_FILENO);
		put_null_device_on(STDOUT_FILENO);
		end = supervise(&foreground);
		sandbox_finish(foreground.sandbox, failure);
	}
	terminal_close(&foreground.terminal);
	host_close(&foreground.signals);
	host_close(&foreground.parent);
	return end;
}
