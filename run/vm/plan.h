// The supervisor's part in --vm: what will be booted, and how large.
#pragma once

#include "platform/vm/vmm.h"
#include "policy/settings.h"
#include "run/vm/messages.h"

#define VM_MONITOR (&qemu_microvm)
// Under libexec: the programs that run in the guest.
#define GUEST_PROGRAMS_FOLDER "guest"

// Zeroed, there is no virtual machine.
struct vm_plan {
	char *monitor, *kernel, *cache; // paths
	struct machine_shape shape;
	struct guest_terms terms;
	struct limits host_limits; // to which the supervisor holds the machine and the gofers together
};

// Finds all that the machine needs, or says what is missing. Adds those paths to the files that are
// protected. Before the policy is resolved.
MUST_CHECK int vm_plan_find(struct vm_plan *plan, struct settings *settings, const struct caller *caller,
			    struct failure *failure);
// After that.
void vm_plan_size(struct vm_plan *plan, const struct limits *limits);
void vm_plan_free(struct vm_plan *plan);

// NULL, "kvm" or "tcg".
const char *vm_plan_accelerator(const struct vm_plan *plan);

// For sr-vm, to go before the Sentry's part of the launch message.
void vm_plan_encode(const struct vm_plan *plan, struct report_wishes wishes, struct buffer *out);
MUST_CHECK int vm_plan_decode(struct cursor *cursor, struct vm_plan *out);
