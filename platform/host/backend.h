// What the two platforms share: each context is a host process, a "stub", cloned from a template that holds
// only the stub's image. A backend supplies the way to run one and to have it make a host call.
#pragma once

#include <signal.h>

#include "base/hash.h"
#include "base/ref.h"
#include "platform/platform.h"
#include "platform/stub/abi.h"

enum {
	MAX_HOST_CALLS = 24, // in one batch
	MAX_FPU_SIZE = 4096, // without AMX, which no stub is given
	SCRATCH_SIZE = 4096, // at backend.scratch
};

struct space {
	struct ref ref;
	struct list stubs;  // every live one; any of them serves to copy memory
	struct list spares; // stopped threads, kept for the next clone
	unsigned contexts, spare_count;
};

struct context {
	struct ref ref; // the owner's, the host process's until it is reaped, and one for each usage query
	struct space *space;
	struct list_node in_space, in_spares;
	struct hash_node by_pid;
	pid_t pid;
	int pidfd; // open for as long as the context is referred to
	struct host_watch exit_watch;

	struct fiber *waiter; // parked until the stub does something
	bool running;         // workload code, as opposed to orders
	bool interrupted;
	bool doomed; // by context_kill
	bool dead;   // killed on the host, or found dead
	bool reaped;
	struct alarm grace;

	struct registers registers;
	bool registers_loaded;
	bool has_result;
	int64_t result;

	struct usage usage, usage_at_birth;
};

struct backend {
	bool shares_scratch;             // among the threads of a space
	size_t context_size, space_size; // of its own structs, which start with the ones above
	// Makes `template` a stopped stub that still has the Sentry's mappings. Runs before any fiber.
	int (*start)(struct context *template);
	// Makes `child` a stopped host clone of `parent`, in child->space, and adopts it. Its registers are
	// set later.
	int (*clone)(struct context *parent, struct context *child);
	// Resumes with context->registers if they are loaded, else with the result, if there is one.
	void (*run)(struct context *context, struct stop *stop);
	void (*load_registers)(struct context *context);
	// Only while the registers are loaded.
	void (*get_fpu)(struct context *context, void *state);
	void (*set_fpu)(struct context *context, const void *state);
	// Makes the calls in order, up to the first that fails. Returns how many results there are.
	size_t (*call)(struct context *context, const struct host_call *calls, size_t count,
		       int64_t *results);
	// The address, outside the workload's range, of memory for a host call's output.
	uint64_t (*scratch)(struct context *context);

	// Optional.
	// As `call` of one and then `run`. False if the call failed, or was not tried.
	bool (*run_after)(struct context *context, const struct host_call *call, struct stop *stop);
	struct answers *(*answers)(struct context *context);
	void *(*content_room)(struct context *context);
	size_t (*peek)(struct context *context, uint64_t address, void *data, size_t size);
	void (*forget_peeked)(struct context *context);
	bool (*write_later)(struct context *context, uint64_t address, const void *data, size_t size);
	// Delivers the delayed writes that touch a range.
	void (*settle)(struct space *space, uint64_t address, uint64_t size);
	void (*free_context)(struct context *context);
	void (*free_space)(struct space *space);
};

extern const struct backend seccomp_backend, ptrace_backend;
extern const struct backend *backend;

static inline bool is_fault_signal(uint64_t signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGTRAP;
}

// ---- answers.c
// The memory behind the bulletin, made on first use, or a negative errno.
int bulletin_descriptor(void);

// ---- context.c
void context_put(struct context *context);
// Sleeps until context_stir, or until the stub is dead.
void context_wait(struct context *context);
void context_stir(struct context *context);

// As context_run. With a `call`, as context_run_after_change.
bool context_run_after(struct context *context, const struct host_call *call, struct stop *stop);

// ---- process.c
// Takes charge of a new stub. Both numbers may come from a hostile one.
MUST_CHECK int stub_adopt(struct context *context, pid_t pid, int pidfd);
struct context *stub_by_pid(pid_t pid);
void stub_signal(struct context *context, int signal);
void stub_kill(struct context *context);
// The same without the lock, since the dying stub may take this CPU for a while. Sleeps.
void stub_dismiss(struct context *context);
// Ends the sandbox if a stub exists that was never adopted.
void stubs_check_for_strays(void);
// A stub broke the rules, which takes deliberate effort: the sandbox ends.
_Noreturn void stub_violation(const char *what);
struct host_call stub_clone_call(bool same_space, uint64_t stack, uint64_t pidfd_address);
// Stubs report the pid and the pidfd of a child through memory, so only one clone is under way at a time.
extern struct fiber_mutex stub_clone_mutex;

// ---- usage.c
struct rusage;
struct usage usage_from_host(const struct rusage *used);

// ---- copy.c
// Without looking at delayed writes.
size_t space_write_directly(struct space *space, uint64_t address, const void *data, size_t size);

// ---- memory.c
// Makes a call whose output goes to backend->scratch, and fetches that. Sleeps.
MUST_CHECK int stub_query(struct context *context, struct host_call call, void *out, size_t size);

// ---- template.c
// Picks the stub's area and fills in platform_layout.
MUST_CHECK int layout_choose(void);
uint64_t stub_area_address(void);
const struct stub_header *stub_image_header(void);
bool host_has_fsgsbase(void);
void layout_offer_shortcuts(void);
// Forks the template, which maps the stub's image and then calls `setup`; an errno from that is its exit
// status.
MUST_CHECK int template_fork(struct context *template, int seats_fd, int (*setup)(void));
// The template's negative exit status if it has ended, else 0.
int template_failure(const struct context *template);
// Unmaps all that the template inherited. Sleeps.
MUST_CHECK int template_empty(struct context *template);

// ---- filter_x86_64.c
// Confines the calling stub. `gated` sends its host calls to a listener, whose descriptor is returned, and
// lets it wait and return from signals by itself.
MUST_CHECK int stub_filter_install(bool gated);

// ---- fpu_x86_64.c
// Learns the format of a signal frame's FPU state from the host.
MUST_CHECK int fpu_learn(void);
size_t fpu_size(void);
void fpu_initial(void *state);
// Turns XSAVE bytes into the form that a signal frame has.
void fpu_frame(void *state);
// Checks untrusted state as sigreturn does, and leaves it in that form.
MUST_CHECK int fpu_check(void *state);
