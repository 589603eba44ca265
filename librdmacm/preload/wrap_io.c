// SPDX-License-Identifier: BSD-2-Clause
/* The calls that move data. */
#include <limits.h>
#include <rdma/rsocket.h>
#include <sys/param.h>

#include "preload/carrier.h"
#include "preload/client.h"
#include "util/clock.h"

/* What a program built with _FORTIFY_SOURCE calls. */
_Noreturn void __chk_fail(void);
API ssize_t __read_chk(int fd, void *buf, size_t size, size_t room);
API ssize_t __recv_chk(int fd, void *buf, size_t size, size_t room, int flags);
API ssize_t __recvfrom_chk(int fd, void *buf, size_t size, size_t room, int flags,
			   __SOCKADDR_ARG addr, socklen_t *addr_size);

/* Evaluates `call`, which returns -1 with errno set, with `rsocket` if that carries the data. */
#define carried(fd, purpose, flags, rsocket, call)                                          \
	with_conduit(fd, conduit, __extension__({                                           \
			     const int(rsocket) = carrier_for(conduit, fd, purpose, flags); \
                                                                                            \
			     (rsocket) < 0 ? (rsocket) : negative_errno(call);              \
		     }))

static ssize_t read_ours(int fd, const struct iovec *iov, int count)
{
	return carried(fd, TO_RECEIVE, 0, rsocket, rreadv(rsocket, iov, count));
}

static ssize_t receive_ours(int fd, void *buffer, size_t size, int flags, struct sockaddr *addr,
			    socklen_t *addr_size)
{
	return carried(fd, TO_RECEIVE, flags, rsocket,
		       rrecvfrom(rsocket, buffer, size, flags, addr, addr_size));
}

static ssize_t receive_message(int fd, struct msghdr *message, int flags)
{
	return carried(fd, TO_RECEIVE, flags, rsocket, rrecvmsg(rsocket, message, flags));
}

static ssize_t write_ours(int fd, const struct iovec *iov, int count)
{
	return carried(fd, TO_SEND, 0, rsocket, rwritev(rsocket, iov, count));
}

static int connect_for_fast_open(struct conduit *conduit, int fd, const struct msghdr *message)
{
	const int ret = client_connect(conduit, fd, message->msg_name, message->msg_namelen);

	if (ret != BY_KERNEL)
		return ret;
	return (int)negative_errno(REAL(connect)(fd, (const struct sockaddr *)message->msg_name,
						 message->msg_namelen));
}

static ssize_t send_through(struct conduit *conduit, int fd, const struct msghdr *message,
			    int flags)
{
	int ret = 0;

	if (message && client_spare_dns(conduit, fd, message->msg_name, message->msg_namelen))
		return BY_KERNEL;
	if (message && flags & MSG_FASTOPEN && conduit->state == FRESH) {
		flags &= ~MSG_FASTOPEN;
		ret = connect_for_fast_open(conduit, fd, message);
		if (!ret && carrier_for(conduit, fd, TO_SEND, flags) == BY_KERNEL)
			return negative_errno(REAL(sendmsg)(fd, message, flags));
	}
	if (!ret)
		ret = carrier_for(conduit, fd, TO_SEND, flags);
	return ret < 0 ? ret : negative_errno(rsendmsg(ret, message, flags));
}

static ssize_t send_message(int fd, const struct msghdr *message, int flags)
{
	return with_conduit(fd, conduit, send_through(conduit, fd, message, flags));
}

static ssize_t send_ours(int fd, const void *buffer, size_t size, int flags,
			 const struct sockaddr *addr, socklen_t addr_size)
{
	struct iovec iov = { (void *)(uintptr_t)buffer, size };
	const struct msghdr message = { .msg_name = (void *)(uintptr_t)addr,
					.msg_namelen = addr_size,
					.msg_iov = &iov,
					.msg_iovlen = 1 };

	return send_message(fd, &message, flags);
}

/* An ordinary descriptor costs one look at the map, and no call. */
#define if_known(fd, ours) (object_exists(fd) ? (ours) : BY_KERNEL)

API ssize_t read(int fd, void *buf, size_t nbytes)
{
	return ours_or(if_known(fd, read_ours(fd, &(struct iovec){ buf, nbytes }, 1)),
		       REAL(read)(fd, buf, nbytes));
}

API ssize_t readv(int fd, const struct iovec *iovec, int count)
{
	return ours_or(if_known(fd, read_ours(fd, iovec, count)), REAL(readv)(fd, iovec, count));
}

API ssize_t recv(int fd, void *buf, size_t n, int flags)
{
	return ours_or(if_known(fd, receive_ours(fd, buf, n, flags, NULL, NULL)),
		       REAL(recv)(fd, buf, n, flags));
}

API ssize_t recvfrom(int fd, void *buf, size_t n, int flags, __SOCKADDR_ARG addr,
		     socklen_t *addr_len)
{
	return ours_or(if_known(fd, receive_ours(fd, buf, n, flags, addr.__sockaddr__, addr_len)),
		       REAL(recvfrom)(fd, buf, n, flags, addr, addr_len));
}

API ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	return ours_or(if_known(fd, receive_message(fd, message, flags)),
		       REAL(recvmsg)(fd, message, flags));
}

static void check_room(size_t size, size_t room)
{
	if (size > room)
		__chk_fail();
}

ssize_t __read_chk(int fd, void *buf, size_t size, size_t room)
{
	check_room(size, room);
	return read(fd, buf, size);
}

ssize_t __recv_chk(int fd, void *buf, size_t size, size_t room, int flags)
{
	check_room(size, room);
	return recv(fd, buf, size, flags);
}

ssize_t __recvfrom_chk(int fd, void *buf, size_t size, size_t room, int flags, __SOCKADDR_ARG addr,
		       socklen_t *addr_size)
{
	check_room(size, room);
	return recvfrom(fd, buf, size, flags, addr, addr_size);
}

API ssize_t write(int fd, const void *buf, size_t n)
{
	return ours_or(if_known(fd, send_ours(fd, buf, n, 0, NULL, 0)), REAL(write)(fd, buf, n));
}

API ssize_t writev(int fd, const struct iovec *iovec, int count)
{
	return ours_or(if_known(fd, write_ours(fd, iovec, count)), REAL(writev)(fd, iovec, count));
}

API ssize_t send(int fd, const void *buf, size_t n, int flags)
{
	return ours_or(if_known(fd, send_ours(fd, buf, n, flags, NULL, 0)),
		       REAL(send)(fd, buf, n, flags));
}

API ssize_t sendto(int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr,
		   socklen_t addr_len)
{
	return ours_or(if_known(fd, send_ours(fd, buf, n, flags, addr.__sockaddr__, addr_len)),
		       REAL(sendto)(fd, buf, n, flags, addr, addr_len));
}

API ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	return ours_or(if_known(fd, send_message(fd, message, flags)),
		       REAL(sendmsg)(fd, message, flags));
}

static size_t length_of(const struct msghdr *message)
{
	size_t length = 0;

	for (size_t i = 0; i < message->msg_iovlen; i++)
		length += message->msg_iov[i].iov_len;
	return length;
}

static ssize_t send_many(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	unsigned int done = 0;

	while (messages && done < MIN(count, IOV_MAX)) {
		struct mmsghdr *next = &messages[done];
		const ssize_t sent = send_message(fd, &next->msg_hdr, flags);

		if (sent < 0)
			return done ? (ssize_t)done : sent;
		next->msg_len = (unsigned int)sent;
		done++;
		if ((size_t)sent < length_of(&next->msg_hdr))
			break;
	}
	return messages ? (ssize_t)done : BY_KERNEL;
}

API int sendmmsg(int fd, struct mmsghdr *vmessages, unsigned int vlen, int flags)
{
	return (int)ours_or(if_known(fd, send_many(fd, vmessages, vlen, flags)),
			    REAL(sendmmsg)(fd, vmessages, vlen, flags));
}

/* As the kernel's, it looks at the time only after each message. */
static ssize_t receive_many(int fd, struct mmsghdr *messages, unsigned int count, int flags,
			    struct timespec *timeout)
{
	int64_t deadline = NEVER;
	unsigned int done = 0;

	if (!messages || (timeout && !clock_is_duration(timeout)))
		return BY_KERNEL;
	if (timeout)
		deadline = clock_ns_after(clock_ns_of(timeout->tv_sec, timeout->tv_nsec));
	while (done < MIN(count, IOV_MAX) && (!done || clock_ns_until(deadline))) {
		const ssize_t got =
			receive_message(fd, &messages[done].msg_hdr, flags & ~MSG_WAITFORONE);

		if (got < 0)
			return done ? (ssize_t)done : got;
		messages[done++].msg_len = (unsigned int)got;
		flags |= flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
		if (timeout)
			*timeout = clock_timespec(clock_ns_until(deadline));
	}
	return done;
}

API int recvmmsg(int fd, struct mmsghdr *vmessages, unsigned int vlen, int flags,
		 struct timespec *tmo)
{
	return (int)ours_or(if_known(fd, receive_many(fd, vmessages, vlen, flags, tmo)),
			    REAL(recvmmsg)(fd, vmessages, vlen, flags, tmo));
}
