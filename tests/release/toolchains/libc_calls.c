// SPDX-License-Identifier: BSD-2-Clause
/*
 * Calls the wrappers of the functions that some supported libc lacks, as a program that probes for
 * them would. Run it with the preload library and the simulator in LD_PRELOAD.
 */
#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/compat.h"
#include "common/macros.h"

#define REQUIRE(condition)                                                          \
	do {                                                                        \
		if (!(condition)) {                                                 \
			fprintf(stderr, "line %d: %s: %m\n", __LINE__, #condition); \
			exit(EXIT_FAILURE);                                         \
		}                                                                   \
	} while (0)

/* The wrappers that go by their plain names take libc's original times and offsets. */
struct plain_timespec {
	long seconds;
	long ns;
};

static char *const exit_7[] = { "sh", "-c", "exit 7", NULL };

static void *wrapper(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);
	Dl_info info;

	REQUIRE(function && dladdr(function, &info));
	REQUIRE(strstr(info.dli_fname, "librspreload") || strstr(info.dli_fname, "librdma-sim"));
	return function;
}

static bool exits_with(pid_t child, int wanted)
{
	int status;

	return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
	       WEXITSTATUS(status) == wanted;
}

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

static void closing(void)
{
	int (*close_between)(unsigned int, unsigned int, int) = wrapper("close_range");
	void (*close_from)(int) = wrapper("closefrom");

	for (int fd = 20; fd < 24; fd++)
		REQUIRE(dup2(STDERR_FILENO, fd) == fd);
	REQUIRE(dup2(STDERR_FILENO, 900) == 900);
	REQUIRE(close_between(20, 20, 0) ? errno == ENOSYS && is_open(20) : !is_open(20));
	close_from(22);
	REQUIRE(is_open(21) && !is_open(22) && !is_open(23) && !is_open(900));
}

static void closing_on_an_old_kernel(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close_range, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(rules), rules };

	REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
	REQUIRE(!prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter));
	closing();
	REQUIRE(is_open(20));
}

static void waiting(void)
{
	int (*wait_for)(int, struct epoll_event *, int, const struct plain_timespec *,
			const sigset_t *) = wrapper("epoll_pwait2");
	const struct plain_timespec briefly = { 0, 1000 };
	struct epoll_event event = { EPOLLIN, { .u32 = 5 } };
	const int set = epoll_create1(0);
	sigset_t mask;
	int ends[2];
	int count;

	sigemptyset(&mask);
	REQUIRE(!pipe(ends) && !epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event));
	count = wait_for(set, &event, 1, &briefly, &mask);
	/* The kernel has the call since Linux 5.11. */
	if (count < 0 && syscall(SYS_epoll_pwait2, -1L, NULL, 0L, NULL, NULL, 0L) &&
	    errno == ENOSYS)
		return;
	REQUIRE(count == 0 && write(ends[1], "", 1) == 1);
	event.data.u32 = 0;
	REQUIRE(wait_for(set, &event, 1, NULL, NULL) == 1 && event.data.u32 == 5);
}

static void starting_programs(void)
{
	int (*exec_at)(int, const char *, char *const *, char *const *, int) = wrapper("execveat");
	pid_t (*bare_fork)(void) = wrapper("_Fork");
	const pid_t child = bare_fork();

	if (!child)
		_exit(exec_at(AT_FDCWD, "/bin/sh", exit_7, environ, 0));
	REQUIRE(exits_with(child, 7));
}

static void spawning(const char *name)
{
	int (*spawn)(int *, const char *, void *, void *, char *const *, char *const *) =
		wrapper(name);
	int status;
	int pidfd;
	const int error = spawn(&pidfd, "/bin/sh", NULL, NULL, exit_7, environ);

	REQUIRE(error ? error == ENOSYS : wait(&status) > 0 && WEXITSTATUS(status) == 7);
}

/* glibc's first version of posix_spawn() would give this file to the shell. */
static void spawning_a_file_of_no_known_format(void)
{
	const int fd = memfd_create("script", 0);
	char path[32];
	pid_t child;

	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	REQUIRE(write(fd, "exit\n", 5) == 5);
	REQUIRE(posix_spawn(&child, path, NULL, NULL, exit_7, environ) == ENOEXEC);
}

/* This program does not link librt, where old libcs have these functions. */
static void asynchronous_io(void)
{
	int (*list_io)(int, struct aiocb64 *const *, int, struct sigevent *) =
		wrapper("lio_listio64");
	char byte = 1;
	struct aiocb64 request = { .aio_fildes = open("/dev/zero", O_RDONLY),
				   .aio_lio_opcode = LIO_READ,
				   .aio_buf = &byte,
				   .aio_nbytes = 1 };

	REQUIRE(!list_io(LIO_WAIT, &(struct aiocb64 *){ &request }, 1, NULL) && byte == 0);
}

static void describing_files(void)
{
	int (*describe)(int, void *) = wrapper("fstat64");
	const int fd = open("/dev/null", O_RDONLY);
	struct stat64 by_pointer;
	struct stat status;

	REQUIRE(!fstat(fd, &status) && S_ISCHR(status.st_mode));
	REQUIRE(!describe(fd, &by_pointer) && by_pointer.st_dev == status.st_dev);
}

int main(void)
{
	/* The wrappers' failed look-ups are not the program's errors. */
	REQUIRE(!dlerror());
	closing();
	waiting();
	starting_programs();
	spawning("pidfd_spawn");
	spawning("pidfd_spawnp");
	spawning_a_file_of_no_known_format();
	asynchronous_io();
	describing_files();
	closing_on_an_old_kernel();
	printf("glibc %s\n", gnu_get_libc_version());
	return EXIT_SUCCESS;
}
