// SPDX-License-Identifier: BSD-2-Clause
/* Makes each wrapped call as the first of a process, before any library's constructor has run. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fortified.h"
#include "old_libc.h"

static int failures;

static void judge(pid_t child, const char *claim)
{
	int status = -1;

	if (child > 0 && waitpid(child, &status, 0) == child && !status)
		return;
	fprintf(stderr, "as the first call, status %#x: %s\n", status, claim);
	failures++;
}

#define FIRST(claim)                        \
	do {                                \
		const pid_t child = fork(); \
		if (!child)                 \
			_exit(!(claim));    \
		judge(child, #claim);       \
	} while (0)

#define FAILS(call, error) ((call) == -1 && errno == (error))

static char byte;
static struct iovec piece = { &byte, 1 };
static struct mmsghdr message = { .msg_hdr = { .msg_iov = &piece, .msg_iovlen = 1 } };

static void move_data(int fd)
{
	const int file = memfd_create("file", 0);

	failures += ftruncate(file, 2) != 0;
	FIRST(write(fd, "x", 1) == 1);
	FIRST(writev(fd, &piece, 1) == 1);
	FIRST(send(fd, "x", 1, 0) == 1);
	FIRST(sendto(fd, "x", 1, 0, NULL, 0) == 1);
	FIRST(sendmsg(fd, &message.msg_hdr, 0) == 1);
	FIRST(sendmmsg(fd, &message, 1, 0) == 1);
	FIRST(sendfile(fd, file, NULL, 1) == 1);
	FIRST(sendfile64(fd, file, NULL, 1) == 1);
	FIRST(FAILS(splice(fd, NULL, file, NULL, 1, 0), EINVAL));
	FIRST(read(fd, &byte, 1) == 1);
	FIRST(readv(fd, &piece, 1) == 1);
	FIRST(recv(fd, &byte, 1, 0) == 1);
	FIRST(recvfrom(fd, &byte, 1, 0, NULL, NULL) == 1);
	FIRST(recvmsg(fd, &message.msg_hdr, 0) == 1);
	FIRST(recvmmsg(fd, &message, 1, 0, NULL) == 1);
	FIRST(__read_chk(fd, &byte, 1, 1) == 1);
	FIRST(__recv_chk(fd, &byte, 1, 1, 0) == 1);
	FIRST(__recvfrom_chk(fd, &byte, 1, 1, 0, NULL, NULL) == 1);
}

static void wait_for(int fd)
{
	const int set = (int)syscall(SYS_epoll_create1, 0);
	struct pollfd request = { fd, POLLIN, 0 };
	struct epoll_event event = { .events = EPOLLIN };
	fd_set readable;

	FD_ZERO(&readable);
	FD_SET(fd, &readable);
	FIRST(poll(&request, 1, 0) == 1);
	FIRST(ppoll(&request, 1, NULL, NULL) == 1);
	FIRST(__poll_chk(&request, 1, 0, sizeof(request)) == 1);
	FIRST(__ppoll_chk(&request, 1, NULL, NULL, sizeof(request)) == 1);
	FIRST(select(fd + 1, &readable, NULL, NULL, NULL) == 1);
	FIRST(pselect(fd + 1, &readable, NULL, NULL, NULL, NULL) == 1);
	FIRST(epoll_create(1) >= 0);
	FIRST(epoll_create1(0) >= 0);
	FIRST(!epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	FIRST(epoll_wait(set, &event, 1, 0) == 1);
	FIRST(epoll_pwait(set, &event, 1, 0, NULL) == 1);
	FIRST(epoll_pwait2(set, &event, 1, NULL, NULL) == 1);
}

static void manage(int fd)
{
	struct sockaddr address = { .sa_family = AF_UNIX };
	socklen_t size = sizeof(int);
	int number = 1;

	FIRST(socket(AF_INET, SOCK_STREAM, 0) >= 0);
	FIRST(!bind(fd, &address, sizeof(address.sa_family)));
	FIRST(FAILS(connect(fd, &address, 0), EINVAL));
	FIRST(FAILS(listen(fd, 1), EINVAL));
	FIRST(FAILS(accept(fd, NULL, NULL), EINVAL));
	FIRST(FAILS(accept4(fd, NULL, NULL, 0), EINVAL));
	FIRST(!getsockname(fd, &address, &size));
	FIRST(!getpeername(fd, &address, &size));
	FIRST(!setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &number, size));
	FIRST(!getsockopt(fd, SOL_SOCKET, SO_TYPE, &number, &size) && number == SOCK_STREAM);
	FIRST(!ioctl(fd, FIONREAD, &number) && number > 1);
	FIRST(fcntl(fd, F_DUPFD, 100) == 100);
	FIRST(fcntl64(fd, F_DUPFD, 100) == 100);
	FIRST(dup(fd) > fd);
	FIRST(dup2(fd, 100) == 100);
	FIRST(dup3(fd, 100, 0) == 100);
	FIRST(fdopen(fd, "r"));
	FIRST(!close(fd));
	FIRST(!close_range((unsigned int)fd, ~0U, 0));
	FIRST((closefrom(fd), FAILS(syscall(SYS_close, fd), EBADF)));
	FIRST(!shutdown(fd, SHUT_RDWR));
}

static void make_calls(void)
{
	static const char input[32];
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ||
	    syscall(SYS_write, ends[1], input, sizeof(input)) != sizeof(input))
		_exit(EXIT_FAILURE);
	move_data(ends[0]);
	wait_for(ends[0]);
	manage(ends[0]);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = make_calls;

int main(void)
{
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
