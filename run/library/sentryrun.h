// libsentryrun: runs commands in sandboxes from your own program. Link with -lsentryrun, and keep the libexec
// folder beside the library. docs/embedding.md is the manual.
//
// Each sandbox is supervised by a child process, so its limits hold whatever your program does meanwhile. It
// ends when your process dies or executes another program, and not when a thread does. The library starts no
// thread, installs no signal handler, changes nothing about your process, waits for no child but its own,
// never exits and prints nothing.
//
// A function that gives an int gives a negative errno when it fails. All may be called from any thread, and
// at once on the same object, but for those that change a policy or free something. No struct is exposed, and
// what is declared here keeps its meaning in every later version.
#ifndef SENTRYRUN_H
#define SENTRYRUN_H

#ifdef __cplusplus
extern "C" {
#endif

// Such as "0.1.0".
const char *sentryrun_version(void);

// What a sandbox may do. It is checked when it is used, and serves any number of sandboxes.
struct sentryrun_policy;

// Allows what the command does with --no-cwd: the host's programs, and private folders. NULL if there is no
// memory.
struct sentryrun_policy *sentryrun_policy_new(void);
// Adds the text of a policy file. A later one adds to the lists of an earlier one, and replaces its single
// values. Relative paths start from the current folder at the time of sentryrun_spawn.
int sentryrun_policy_add_json(struct sentryrun_policy *policy, const char *text);
// Adds one of the command's long flags, such as ("--policy", "job.json") or ("--timeout", "5s"). `value` is
// NULL for a flag that takes none. Flags apply after all JSON.
int sentryrun_policy_add_flag(struct sentryrun_policy *policy, const char *flag, const char *value);
// Takes NULL. Sandboxes that were started from it go on.
void sentryrun_policy_free(struct sentryrun_policy *policy);

// One command in a sandbox of its own.
struct sentryrun;

// Starts `command`, which ends with NULL, and does not wait for it. `stdio` holds its stdin, stdout and
// stderr, which stay yours to close; -1 stands for the null device, and so does NULL for all three. A wrong
// policy or an unknown command is not a failure here: that run ends at once, and its result says why.
int sentryrun_spawn(const struct sentryrun_policy *policy, const char *const command[], const int stdio[3],
		    struct sentryrun **out);
// A descriptor for poll or epoll, which is readable once the run has ended. Do not read or close it.
int sentryrun_descriptor(const struct sentryrun *run);
// Gives the status with which the command `sentryrun` would exit, from 0 to 255, once all of the sandbox is
// gone; or -ETIMEDOUT. A negative time waits without end. It can be called again.
int sentryrun_wait(struct sentryrun *run, int milliseconds);
// Sends a signal to the command; SIGKILL ends the whole sandbox at once. Does nothing after the end.
int sentryrun_kill(struct sentryrun *run, int signal);
// What --result would hold, as one line of JSON that lasts until sentryrun_free. NULL while it runs.
const char *sentryrun_result(struct sentryrun *run);
// Kills it if it still runs, and waits until it is gone. Takes NULL.
void sentryrun_free(struct sentryrun *run);

#ifdef __cplusplus
}
#endif

#endif
