// SPDX-License-Identifier: BSD-2-Clause
/* syscall(), by which some programs close descriptors, and others bypass the wrappers. */
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "preload/base/caller.h"
#include "preload/base/deferral.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/wrappers.h"

static const char bypasses[] = "the program uses it through syscall()";

/* Returns false if the system call is not one that is redirected to a wrapper. */
static bool call_wrapper(long number, const long *words, long *result)
{
	switch (number) {
	case SYS_close:
		*result = close_for_program((int)words[0]);
		return true;
	case SYS_close_range:
		*result =
			close_range((unsigned int)words[0], (unsigned int)words[1], (int)words[2]);
		return true;
	case SYS_dup:
		*result = dup((int)words[0]);
		return true;
#ifdef SYS_dup2
	case SYS_dup2:
		*result = dup2((int)words[0], (int)words[1]);
		return true;
#endif
	case SYS_dup3:
		*result = dup3((int)words[0], (int)words[1], (int)words[2]);
		return true;
	default:
		return false;
	}
}

static void prepare_for_socket_call(long number, const long *words)
{
	switch (number) {
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_preadv2:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmmsg:
	case SYS_pwritev2:
	case SYS_sendfile:
#ifdef SYS_sendfile64
	case SYS_sendfile64:
#endif
#ifdef SYS_recvmmsg_time64
	case SYS_recvmmsg_time64:
#endif
	case SYS_shutdown:
		tcp_keep_on_tcp((int)words[0], bypasses);
		break;
	case SYS_sendmsg:
		tcp_keep_on_tcp((int)words[0], bypasses);
		prepare_passed_descriptors((const struct msghdr *)words[1]);
		break;
	case SYS_splice:
		tcp_keep_on_tcp((int)words[0], bypasses);
		tcp_keep_on_tcp((int)words[2], bypasses);
		break;
	case SYS_epoll_ctl:
		tcp_keep_on_tcp((int)words[2], bypasses);
		break;
#ifdef SYS_fcntl64
	case SYS_fcntl64:
#endif
	case SYS_fcntl:
		if (words[1] == F_DUPFD || words[1] == F_DUPFD_CLOEXEC)
			tcp_keep_on_tcp((int)words[0], bypasses);
		break;
	default:
		break;
	}
}

static void prepare_for_process_call(long number, const long *words)
{
	switch (number) {
	case SYS_io_uring_setup:
		tcp_stop_tracking("the program has an io_uring");
		break;
	case SYS_seccomp:
		if (words[0] == SECCOMP_SET_MODE_STRICT ||
		    (words[0] == SECCOMP_SET_MODE_FILTER && words[2]))
			prepare_for_seccomp();
		break;
#ifdef SYS_fork
	case SYS_fork:
#endif
	case SYS_clone:
	case SYS_clone3:
	case SYS_execve:
	case SYS_execveat:
		tcp_stop_tracking("the program starts processes through syscall()");
		break;
#ifdef SYS_poll
	case SYS_poll:
	case SYS_epoll_wait:
#endif
#ifdef SYS_select
	case SYS_select:
#endif
#ifdef SYS__newselect
	case SYS__newselect:
#endif
#ifdef SYS_ppoll_time64
	case SYS_ppoll_time64:
	case SYS_pselect6_time64:
#endif
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
		tcp_stop_tracking("the program waits through syscall()");
		break;
	case SYS_rt_sigaction:
		if (words[1])
			deferral_is_unsafe = true;
		break;
	case SYS_exit_group:
		prepare_to_exit();
		break;
	default:
		break;
	}
}

/* As in libc, six arguments are read whatever the system call. */
API long syscall(long sysno, ...)
{
	va_list arguments;
	long words[6];
	long result;

	va_start(arguments, sysno);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	if (CALLED_BY_LIBRARY()) {
		if (sysno == SYS_close && !hidden_fd_remove((int)words[0]))
			return 0;
	} else if (call_wrapper(sysno, words, &result)) {
		return result;
	} else {
		prepare_for_socket_call(sysno, words);
		prepare_for_process_call(sysno, words);
	}
	return REAL(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
