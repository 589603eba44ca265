// SPDX-License-Identifier: BSD-2-Clause
/* The calls that send and receive data. An ordinary descriptor costs one look-up in the map. */
#include "preload/wrappers/wrappers.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "preload/base/real.h"
#include "preload/direct/socket.h"
#include "preload/direct/transport.h"
#include "preload/tcp/engine.h"
#include "preload/tcp/fast.h"
#include "preload/tcp/io.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/conversion.h"

/* Programs built with _FORTIFY_SOURCE call these functions. */
API ssize_t __read_chk(int fd, void *buf, size_t size, size_t room);
API ssize_t __recv_chk(int fd, void *buf, size_t size, size_t room, int flags);
API ssize_t __recvfrom_chk(int fd, void *buf, size_t size, size_t room, int flags,
			   __SOCKADDR_ARG addr, socklen_t *addr_size);

ssize_t socket_receive(int fd, struct msghdr *message, int flags)
{
	const int error = errno;
	struct direct_call direct;
	struct tcp_call tcp;
	ssize_t ret = BY_KERNEL;

	convert_if_refused(fd);
	if (tcp_call_begin(&tcp, fd)) {
		ret = tcp_receive(&tcp, message, flags);
		tcp_call_end(&tcp);
	} else if (direct_call_begin(&direct, fd)) {
		ret = direct_receive(direct.sock, fd, message, flags);
		direct_call_end(&direct);
	}
	errno = error;
	return ret;
}

ssize_t socket_send(int fd, const struct msghdr *message, int flags)
{
	const int error = errno;
	struct direct_call direct;
	struct tcp_call tcp;
	ssize_t ret = BY_KERNEL;

	convert_if_refused(fd);
	if (tcp_call_begin(&tcp, fd)) {
		ret = tcp_send(&tcp, message, flags);
		tcp_call_end(&tcp);
	} else if (direct_call_begin(&direct, fd)) {
		ret = direct_send(direct.sock, fd, message, flags);
		direct_call_end(&direct);
	}
	errno = error;
	return ret;
}

void socket_defer_error(int fd, int ret)
{
	struct tcp_socket *tcp = tcp_socket_get(fd);
	struct direct_socket *direct = direct_get(fd);

	if (tcp) {
		tcp_defer_error(tcp, ret);
		object_put(&tcp->object);
	}
	if (direct) {
		if (direct->type == SOCK_STREAM && is_connection_error(ret))
			direct->deferred_error = ret;
		direct_put(direct);
	}
}

/* struct iovec and struct msghdr serve both directions, so they lack the const. */
static void *unconst(const void *pointer)
{
	return (void *)(uintptr_t)pointer;
}

/* An empty or invalid vector is left to the kernel, where it never reaches the socket. */
static bool has_bytes(const struct iovec *iov, int count)
{
	for (int i = 0; iov && count <= IOV_MAX && i < count; i++)
		if (iov[i].iov_len)
			return true;
	return false;
}

static ssize_t read_vector(int fd, const struct iovec *iov, int count, int flags)
{
	struct msghdr message = { .msg_iov = unconst(iov), .msg_iovlen = (size_t)count };

	if (!object_exists(fd) || !has_bytes(iov, count))
		return BY_KERNEL;
	return socket_receive(fd, &message, flags);
}

static ssize_t write_vector(int fd, const struct iovec *iov, int count, int flags)
{
	const struct msghdr message = { .msg_iov = unconst(iov), .msg_iovlen = (size_t)count };

	if (!object_exists(fd) || !has_bytes(iov, count))
		return BY_KERNEL;
	return socket_send(fd, &message, flags);
}

__attribute__((noinline)) static ssize_t receive_as_message(int fd, void *buffer, size_t size,
							    int flags, struct sockaddr *addr,
							    socklen_t *addr_size)
{
	struct iovec iov = { buffer, MIN(size, SSIZE_MAX) };
	struct msghdr message = { .msg_name = addr, .msg_iov = &iov, .msg_iovlen = 1 };
	ssize_t ret;

	if (addr && !addr_size)
		return -EFAULT;
	message.msg_namelen = addr ? *addr_size : 0;
	ret = socket_receive(fd, &message, flags);
	if (ret >= 0 && addr)
		*addr_size = message.msg_namelen;
	return ret;
}

static ALWAYS_INLINE ssize_t receive_from(int fd, void *buffer, size_t size, int flags,
					  struct sockaddr *addr, socklen_t *addr_size)
{
	const size_t done = addr ? 0 : tcp_try_receive(fd, buffer, size, flags);

	if (done)
		return (ssize_t)done;
	return object_exists(fd) ? receive_as_message(fd, buffer, size, flags, addr, addr_size)
				 : BY_KERNEL;
}

__attribute__((noinline)) static ssize_t send_as_message(int fd, const void *buffer, size_t size,
							 int flags, const struct sockaddr *addr,
							 socklen_t addr_size)
{
	struct iovec iov = { unconst(buffer), MIN(size, SSIZE_MAX) };
	const struct msghdr message = { .msg_name = unconst(addr),
					.msg_namelen = addr_size,
					.msg_iov = &iov,
					.msg_iovlen = 1 };

	return socket_send(fd, &message, flags);
}

static ALWAYS_INLINE ssize_t send_to(int fd, const void *buffer, size_t size, int flags,
				     const struct sockaddr *addr, socklen_t addr_size)
{
	if (tcp_try_send(fd, buffer, size, flags))
		return (ssize_t)size;
	return object_exists(fd) ? send_as_message(fd, buffer, size, flags, addr, addr_size)
				 : BY_KERNEL;
}

API ssize_t read(int fd, void *buf, size_t nbytes)
{
	const ssize_t ret = nbytes ? receive_from(fd, buf, nbytes, 0, NULL, NULL) : BY_KERNEL;

	return ret == BY_KERNEL ? REAL(read)(fd, buf, nbytes) : libc_result(ret);
}

API ssize_t readv(int fd, const struct iovec *iovec, int count)
{
	const ssize_t ret = read_vector(fd, iovec, count, 0);

	return ret == BY_KERNEL ? REAL(readv)(fd, iovec, count) : libc_result(ret);
}

API ssize_t recv(int fd, void *buf, size_t n, int flags)
{
	const ssize_t ret = receive_from(fd, buf, n, flags, NULL, NULL);

	return ret == BY_KERNEL ? REAL(recv)(fd, buf, n, flags) : libc_result(ret);
}

API ssize_t recvfrom(int fd, void *buf, size_t n, int flags, __SOCKADDR_ARG addr,
		     socklen_t *addr_len)
{
	const ssize_t ret = receive_from(fd, buf, n, flags, addr.__sockaddr__, addr_len);

	return ret == BY_KERNEL ? REAL(recvfrom)(fd, buf, n, flags, addr, addr_len)
				: libc_result(ret);
}

API ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	const ssize_t ret = object_exists(fd) ? socket_receive(fd, message, flags) : BY_KERNEL;

	return ret == BY_KERNEL ? REAL(recvmsg)(fd, message, flags) : libc_result(ret);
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
	const ssize_t ret = send_to(fd, buf, n, 0, NULL, 0);

	return ret == BY_KERNEL ? REAL(write)(fd, buf, n) : libc_result(ret);
}

API ssize_t writev(int fd, const struct iovec *iovec, int count)
{
	const ssize_t ret = write_vector(fd, iovec, count, 0);

	return ret == BY_KERNEL ? REAL(writev)(fd, iovec, count) : libc_result(ret);
}

API ssize_t send(int fd, const void *buf, size_t n, int flags)
{
	const ssize_t ret = send_to(fd, buf, n, flags, NULL, 0);

	return ret == BY_KERNEL ? REAL(send)(fd, buf, n, flags) : libc_result(ret);
}

API ssize_t sendto(int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr,
		   socklen_t addr_len)
{
	const ssize_t ret = send_to(fd, buf, n, flags, addr.__sockaddr__, addr_len);

	return ret == BY_KERNEL ? REAL(sendto)(fd, buf, n, flags, addr, addr_len)
				: libc_result(ret);
}

/* The receiving process would see the keys of moved sockets, so the set gets no more keys. */
static void keep_epoll_set_on_tcp(int fd)
{
	struct epoll_set *set = epoll_set_get(fd);

	if (!set)
		return;
	set->shared.state->return_wanted = true;
	object_put(&set->object);
	engine_suspend("an epoll set is passed to another process", UNTIL_RETURNED);
	engine_resume();
}

static void prepare_rights(const struct cmsghdr *control, size_t size)
{
	for (size_t offset = CMSG_LEN(0); offset + sizeof(int) <= size; offset += sizeof(int)) {
		int fd;

		memcpy(&fd, (const char *)control + offset, sizeof(fd));
		tcp_keep_on_tcp(fd, "it is passed to another process");
		keep_epoll_set_on_tcp(fd);
	}
}

/* CMSG_NXTHDR() is avoided, since it would trust a length that the kernel is about to refuse. */
void prepare_passed_descriptors(const struct msghdr *message)
{
	size_t offset = 0;

	if (!object_map.end || !message || !message->msg_control)
		return;
	while (offset + sizeof(struct cmsghdr) <= message->msg_controllen) {
		const struct cmsghdr *control =
			(const void *)((char *)message->msg_control + offset);

		if (control->cmsg_len < sizeof(*control) ||
		    control->cmsg_len > message->msg_controllen - offset)
			return;
		if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS)
			prepare_rights(control, control->cmsg_len);
		offset += CMSG_ALIGN(control->cmsg_len);
	}
}

API ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	ssize_t ret;

	prepare_passed_descriptors(message);
	ret = object_exists(fd) ? socket_send(fd, message, flags) : BY_KERNEL;
	return ret == BY_KERNEL ? REAL(sendmsg)(fd, message, flags) : libc_result(ret);
}

/*
 * At offset -1, preadv2() and pwritev2() act as readv() and writev(). Any other offset is an error
 * on a socket.
 */
static int flags_for(int rw_flags)
{
	return rw_flags & RWF_NOWAIT ? MSG_DONTWAIT : 0;
}

API ssize_t preadv2(int fp, const struct iovec *iovec, int count, off_t offset, int flags)
{
	const ssize_t ret =
		offset == -1 ? read_vector(fp, iovec, count, flags_for(flags)) : BY_KERNEL;

	return ret == BY_KERNEL ? REAL(preadv2)(fp, iovec, count, offset, flags) : libc_result(ret);
}

API ssize_t preadv64v2(int fp, const struct iovec *iovec, int count, off64_t offset, int flags)
{
	const ssize_t ret =
		offset == -1 ? read_vector(fp, iovec, count, flags_for(flags)) : BY_KERNEL;

	return ret == BY_KERNEL ? REAL(preadv64v2)(fp, iovec, count, offset, flags)
				: libc_result(ret);
}

API ssize_t pwritev2(int fd, const struct iovec *iodev, int count, off_t offset, int flags)
{
	const ssize_t ret =
		offset == -1 ? write_vector(fd, iodev, count, flags_for(flags)) : BY_KERNEL;

	return ret == BY_KERNEL ? REAL(pwritev2)(fd, iodev, count, offset, flags)
				: libc_result(ret);
}

API ssize_t pwritev64v2(int fd, const struct iovec *iodev, int count, off64_t offset, int flags)
{
	const ssize_t ret =
		offset == -1 ? write_vector(fd, iodev, count, flags_for(flags)) : BY_KERNEL;

	return ret == BY_KERNEL ? REAL(pwritev64v2)(fd, iodev, count, offset, flags)
				: libc_result(ret);
}

static size_t length_of(const struct msghdr *message)
{
	size_t length = 0;

	for (size_t i = 0; i < message->msg_iovlen; i++)
		length += message->msg_iov[i].iov_len;
	return length;
}

/* The result of sendmmsg() or recvmmsg() when the message after `done` others has failed. */
static int finish_batch(int fd, unsigned int done)
{
	if (!done)
		return -1;
	socket_defer_error(fd, -errno);
	return (int)done;
}

API int sendmmsg(int fd, struct mmsghdr *vmessages, unsigned int vlen, int flags)
{
	const unsigned int count = vmessages ? MIN(vlen, IOV_MAX) : 0;
	unsigned int done = 0;

	if (!object_exists(fd) || !count) {
		for (unsigned int i = 0; i < count; i++)
			prepare_passed_descriptors(&vmessages[i].msg_hdr);
		return REAL(sendmmsg)(fd, vmessages, vlen, flags);
	}
	while (done < count) {
		struct mmsghdr *next = &vmessages[done];
		const ssize_t sent = sendmsg(fd, &next->msg_hdr, flags);

		if (sent < 0)
			return finish_batch(fd, done);
		next->msg_len = (unsigned int)sent;
		done++;
		if ((size_t)sent < length_of(&next->msg_hdr))
			break;
	}
	return (int)done;
}

/* As in the kernel, the time-out is checked only after each message. */
API int recvmmsg(int fd, struct mmsghdr *vmessages, unsigned int vlen, int flags,
		 struct timespec *tmo)
{
	int64_t deadline = NEVER;
	unsigned int done = 0;

	if (!object_exists(fd) || !vmessages || (tmo && !clock_is_duration(tmo)))
		return REAL(recvmmsg)(fd, vmessages, vlen, flags, tmo);
	if (tmo)
		deadline = clock_ns_after(clock_ns_of(tmo->tv_sec, tmo->tv_nsec));
	while (done < MIN(vlen, IOV_MAX) && (!done || clock_ns_until(deadline))) {
		const ssize_t got = recvmsg(fd, &vmessages[done].msg_hdr, flags & ~MSG_WAITFORONE);

		if (got < 0)
			return finish_batch(fd, done);
		vmessages[done++].msg_len = (unsigned int)got;
		flags |= flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
		if (tmo)
			*tmo = clock_timespec(clock_ns_until(deadline));
	}
	return (int)done;
}
