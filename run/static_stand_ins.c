// Stand-ins for what a static program cannot use. In the static build alone, the linker puts each __wrap_NAME
// in the place of NAME.
//
// Most are functions for which glibc loads shared objects. Those of the machine that it runs on may be
// missing, or belong to another glibc and crash it.
#include <dlfcn.h>
#include <errno.h>
#include <iconv.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <unwind.h>

#include "platform/debug/frames.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(frames_walk) __wrap_frames_walk;
__typeof__(getpwuid_r) __wrap_getpwuid_r;
__typeof__(iconv_open) __wrap_iconv_open;
__typeof__(dlopen) __wrap_dlopen;
__typeof__(getaddrinfo) __wrap_getaddrinfo;
__typeof__(gethostbyname) __wrap_gethostbyname;
__typeof__(getservbyname) __wrap_getservbyname;
__typeof__(getservbyport_r) __wrap_getservbyport_r;

struct walk {
	bool (*visit)(int depth, uintptr_t address);
	bool is_in_handler;
	int depth;
};

static _Unwind_Reason_Code take_step(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	int was_interrupted;
	uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
	walk->is_in_handler &= !was_interrupted;
	if (walk->is_in_handler)
		return _URC_NO_REASON;
	bool goes_on = address && walk->visit(walk->depth++, was_interrupted ? address : address - 1);
	return goes_on ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// The compiler's unwinder. libunwind's archive is not position-independent, and a program that links it would
// lie at the same address in every run.
void __wrap_frames_walk(void *interrupted, bool (*visit)(int depth, uintptr_t address))
{
	_Unwind_Backtrace(take_step, &(struct walk){visit, .is_in_handler = interrupted != NULL});
}

// Knows the users of /etc/passwd alone.
int __wrap_getpwuid_r(uid_t uid, struct passwd *entry, char *storage, size_t size, struct passwd **found)
{
	*found = NULL;
	FILE *file = fopen("/etc/passwd", "re");
	if (!file)
		return errno;
	int error;
	do
		error = fgetpwent_r(file, entry, storage, size, found);
	while (error == 0 && entry->pw_uid != uid);
	fclose(file);
	return error == ENOENT ? 0 : error;
}

// Its callers then ask for UTF-8.
iconv_t __wrap_iconv_open(const char *to, const char *from)
{
	errno = EINVAL;
	return (iconv_t)-1;
}

// OpenSSL would load the providers that its configuration names. The default one is built in.
void *__wrap_dlopen(const char *path, int flags)
{
	return NULL;
}

// OpenSSL and c-ares refer to the rest from parts that we never call: the net gofer sends its own queries.

int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		       struct addrinfo **found)
{
	return EAI_FAIL;
}

struct hostent *__wrap_gethostbyname(const char *name)
{
	h_errno = NO_RECOVERY;
	return NULL;
}

struct servent *__wrap_getservbyname(const char *name, const char *protocol)
{
	return NULL;
}

int __wrap_getservbyport_r(int port, const char *protocol, struct servent *entry, char *storage, size_t size,
			   struct servent **found)
{
	*found = NULL;
	return ENOENT;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
