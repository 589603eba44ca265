// SPDX-License-Identifier: BSD-2-Clause
/* The calls that end a process, fork without handlers, or change credentials or namespaces. */
#include "preload/wrappers/wrappers.h"

#include "common/stat.h"
#include "preload/base/caller.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/direct/listener.h"
#include "preload/tcp/engine.h"
#include "preload/tcp/tracking.h"

int __cxa_atexit(void (*function)(void *), void *argument, void *library);

void prepare_to_exit(void)
{
	if (!object_map.end || process_is_sandboxed || is_vfork_child())
		return;
	engine_suspend("the process is ending", UNTIL_RETURNED);
	direct_close_all();
}

static void at_exit(void *unused)
{
	(void)unused;
	/* libc flushes its streams only later, and some may lead to direct sockets. */
	if (direct_sockets)
		fflush(NULL);
	prepare_to_exit();
}

/* With a NULL DSO handle, the handler runs after all destructors, which may still send. */
__attribute__((constructor)) static void add_exit_handlers(void)
{
	__cxa_atexit(at_exit, NULL, NULL);
	at_quick_exit(prepare_to_exit);
}

API void _exit(int status)
{
	prepare_to_exit();
	REAL(_exit)(status);
	__builtin_unreachable();
}

API void _Exit(int status)
{
	_exit(status);
}

API void pthread_exit(void *retval)
{
	engine_note_thread_exit();
	REAL(pthread_exit)(retval);
	__builtin_unreachable();
}

/* The parent exits inside libc, without passing through the _exit() wrapper. */
API int daemon(int nochdir, int noclose)
{
	int result;

	engine_suspend("the process detaches", UNTIL_RETURNED);
	for (int fd = 0; !noclose && fd <= STDERR_FILENO; fd++)
		object_set(fd, NULL);
	result = REAL(daemon)(nochdir, noclose);
	engine_resume();
	return result;
}

static const char forks_unseen[] = "the program forks without fork()";

/* _Fork() and clone() run no fork handlers, so the child could not tell itself from its parent. */
pid_t _Fork(void)
{
	tcp_stop_tracking(forks_unseen);
	return REAL(_Fork)();
}

API int clone(int (*fn)(void *), void *child_stack, int flags, void *arg, ...)
{
	va_list arguments;
	void *words[3];

	va_start(arguments, arg);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);
	if (!(flags & CLONE_VFORK) || !(flags & CLONE_VM))
		tcp_stop_tracking(forks_unseen);
	return REAL(clone)(fn, child_stack, flags, arg, words[0], words[1], words[2]);
}

void prepare_for_seccomp(void)
{
	const int error = errno;

	if (is_vfork_child())
		return;
	policy_get();
	tcp_stop_tracking("the program restricts its system calls");
	stat_freeze();
	process_is_sandboxed = !direct_sockets;
	errno = error;
}

API int prctl(int option, ...)
{
	va_list arguments;
	unsigned long words[4];

	va_start(arguments, option);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = va_arg(arguments, unsigned long);
	va_end(arguments);
	if (option == PR_SET_SECCOMP)
		prepare_for_seccomp();
	return REAL(prctl)(option, words[0], words[1], words[2], words[3]);
}

/* The kernel refuses RDMA descriptors that were opened under other credentials. */
static bool begin_change(void)
{
	const int error = errno;

	if (!object_map.end || is_vfork_child())
		return false;
	engine_suspend("the process changes its credentials", UNTIL_RELEASED);
	listeners_suspend();
	errno = error;
	return true;
}

static int end_change(bool has_begun, int result)
{
	const int error = errno;

	if (has_begun) {
		listeners_resume();
		engine_resume();
	}
	errno = error;
	return result;
}

#define WRAP_CHANGE(name, parameters, ...)                             \
	API int name parameters                                        \
	{                                                              \
		const bool has_begun = begin_change();                 \
                                                                       \
		return end_change(has_begun, REAL(name)(__VA_ARGS__)); \
	}

WRAP_CHANGE(setuid, (uid_t uid), uid)
WRAP_CHANGE(setgid, (gid_t gid), gid)
WRAP_CHANGE(seteuid, (uid_t uid), uid)
WRAP_CHANGE(setegid, (gid_t gid), gid)
WRAP_CHANGE(setreuid, (uid_t ruid, uid_t euid), ruid, euid)
WRAP_CHANGE(setregid, (gid_t rgid, gid_t egid), rgid, egid)
WRAP_CHANGE(setresuid, (uid_t ruid, uid_t euid, uid_t suid), ruid, euid, suid)
WRAP_CHANGE(setresgid, (gid_t rgid, gid_t egid, gid_t sgid), rgid, egid, sgid)
WRAP_CHANGE(setgroups, (size_t n, const gid_t *groups), n, groups)
WRAP_CHANGE(initgroups, (const char *user, gid_t group), user, group)

/* Some namespaces can be changed only by a process that has one thread. */
static bool begin_namespace_change(void)
{
	if (!object_map.end || is_vfork_child())
		return false;
	engine_suspend("the process changes a namespace", UNTIL_RELEASED);
	return true;
}

API int setns(int fd, int nstype)
{
	const bool has_begun = begin_namespace_change();
	const int result = REAL(setns)(fd, nstype);

	if (has_begun)
		engine_resume();
	return result;
}

API int unshare(int flags)
{
	bool has_begun;
	int result;

	if (flags & CLONE_FILES)
		tcp_stop_tracking("a thread takes its own table of descriptors");
	has_begun = begin_namespace_change();
	result = REAL(unshare)(flags);
	if (has_begun)
		engine_resume();
	return result;
}
