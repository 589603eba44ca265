// SPDX-License-Identifier: BSD-2-Clause
/* The calls that start a program, which inherits the kernel's sockets but no move. */
#include <alloca.h>

#include "preload/base/caller.h"
#include "preload/base/real.h"
#include "preload/tcp/engine.h"
#include "preload/tcp/tracking.h"

/*
 * A child of vfork() returns only the inheritable connections, and leaves its parent's others
 * alone.
 */
static bool begin_exec(void)
{
	const bool ends_process = object_map.end && !is_vfork_child();

	tcp_keep_inheritable_on_tcp();
	if (ends_process)
		engine_suspend("the process runs a new program", UNTIL_RETURNED);
	return ends_process;
}

static int end_failed_exec(bool has_suspended, int result)
{
	if (has_suspended)
		engine_resume();
	return result;
}

#define WRAP_EXEC(name, parameters, ...)                                        \
	API int name parameters                                                 \
	{                                                                       \
		const bool has_suspended = begin_exec();                        \
                                                                                \
		return end_failed_exec(has_suspended, REAL(name)(__VA_ARGS__)); \
	}

WRAP_EXEC(execv, (const char *path, char *const argv[]), path, argv)
WRAP_EXEC(execve, (const char *path, char *const argv[], char *const envp[]), path, argv, envp)
WRAP_EXEC(execvp, (const char *file, char *const argv[]), file, argv)
WRAP_EXEC(execvpe, (const char *file, char *const argv[], char *const envp[]), file, argv, envp)
WRAP_EXEC(fexecve, (int fd, char *const argv[], char *const envp[]), fd, argv, envp)
WRAP_EXEC(execveat, (int fd, const char *path, char *const argv[], char *const envp[], int flags),
	  fd, path, argv, envp, flags)

enum list_call {
	EXECL,
	EXECLE,
	EXECLP,
};

/* argv is built on the stack, since malloc() is not allowed after vfork(). */
static int exec_list(enum list_call call, const char *path, const char *first, va_list arguments)
{
	va_list counted;
	size_t count = 0;
	char **argv;

	va_copy(counted, arguments);
	for (const char *next = first; next; next = va_arg(counted, const char *))
		count++;
	va_end(counted);

	argv = alloca((count + 1) * sizeof(*argv));
	argv[0] = (char *)(uintptr_t)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(arguments, char *);
	if (call == EXECLE)
		return execve(path, argv, va_arg(arguments, char *const *));
	return call == EXECLP ? execvp(path, argv) : execv(path, argv);
}

#define WRAP_EXEC_LIST(name, call, path)                        \
	API int name(const char *(path), const char *arg, ...)  \
	{                                                       \
		va_list arguments;                              \
		int result;                                     \
                                                                \
		va_start(arguments, arg);                       \
		result = exec_list(call, path, arg, arguments); \
		va_end(arguments);                              \
		return result;                                  \
	}

WRAP_EXEC_LIST(execl, EXECL, path)
WRAP_EXEC_LIST(execle, EXECLE, path)
WRAP_EXEC_LIST(execlp, EXECLP, file)

API int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *file_actions, int fd,
					 int newfd)
{
	tcp_keep_on_tcp(fd, "a new program inherits it");
	return REAL(posix_spawn_file_actions_adddup2)(file_actions, fd, newfd);
}

API int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
		    const posix_spawnattr_t *attrp, char *const argv[restrict],
		    char *const envp[restrict])
{
	tcp_keep_inheritable_on_tcp();
	return REAL(posix_spawn)(pid, path, file_actions, attrp, argv, envp);
}

API int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *file_actions,
		     const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	tcp_keep_inheritable_on_tcp();
	return REAL(posix_spawnp)(pid, file, file_actions, attrp, argv, envp);
}

int pidfd_spawn(int *pidfd, const char *path, const posix_spawn_file_actions_t *file_actions,
		const posix_spawnattr_t *attrp, char *const argv[restrict],
		char *const envp[restrict])
{
	tcp_keep_inheritable_on_tcp();
	return REAL(pidfd_spawn)(pidfd, path, file_actions, attrp, argv, envp);
}

int pidfd_spawnp(int *pidfd, const char *file, const posix_spawn_file_actions_t *file_actions,
		 const posix_spawnattr_t *attrp, char *const argv[restrict],
		 char *const envp[restrict])
{
	tcp_keep_inheritable_on_tcp();
	return REAL(pidfd_spawnp)(pidfd, file, file_actions, attrp, argv, envp);
}

API int system(const char *command)
{
	tcp_keep_inheritable_on_tcp();
	return REAL(system)(command);
}

API FILE *popen(const char *command, const char *modes)
{
	tcp_keep_inheritable_on_tcp();
	return REAL(popen)(command, modes);
}

API int wordexp(const char *words, wordexp_t *pwordexp, int flags)
{
	if (!(flags & WRDE_NOCMD))
		tcp_keep_inheritable_on_tcp();
	return REAL(wordexp)(words, pwordexp, flags);
}
