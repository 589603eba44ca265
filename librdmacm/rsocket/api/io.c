// SPDX-License-Identifier: BSD-2-Clause
/* The calls that move data. */
#include <limits.h>
#include <rdma/rsocket.h>

#include "rsocket/api/call.h"
#include "rsocket/proto/address.h"
#include "rsocket/stream/fast.h"

/* struct iovec and struct msghdr serve both directions, so they lack the const. */
static void *unconst(const void *pointer)
{
	return (void *)(uintptr_t)pointer;
}

static struct msghdr message_of(const struct iovec *iov, int count)
{
	return (struct msghdr){ .msg_iov = unconst(iov), .msg_iovlen = (size_t)count };
}

/* One copy of each fast path, for the calls that are less often in a program's inner loop. */
static size_t try_receive(int fd, void *buffer, size_t size, int flags)
{
	return stream_try_receive(fd, buffer, size, flags);
}

static bool try_send(int fd, const void *bytes, size_t size, int flags)
{
	return stream_try_send(fd, bytes, size, flags);
}

static ssize_t receive_message(struct rsock *sock, struct msghdr *message, int flags)
{
	struct transfer transfer = { .flags = flags };
	ssize_t ret;

	if (!message)
		return -EFAULT;
	if (message->msg_name && message->msg_namelen > INT_MAX)
		return -EINVAL;
	if (message->msg_iovlen > IOV_MAX)
		return -EMSGSIZE;
	ret = cursor_start(&transfer.cursor, message->msg_iov, message->msg_iovlen,
			   flags & MSG_TRUNC);
	if (ret)
		return ret;
	if (flags & MSG_ERRQUEUE)
		return -EAGAIN;
	ret = sock->ops->receive(sock, &transfer);
	if (ret < 0)
		return ret;
	if (message->msg_name)
		address_export(sock->family, &transfer.addr, message->msg_name,
			       &message->msg_namelen);
	message->msg_controllen = 0;
	message->msg_flags = transfer.truncated ? MSG_TRUNC : 0;
	return ret;
}

__attribute__((noinline)) static ssize_t receive_from(int fd, void *buffer, size_t size, int flags,
						      struct sockaddr *addr, socklen_t *addr_size)
{
	const struct iovec iov = { buffer, size < SSIZE_MAX ? size : SSIZE_MAX };
	struct msghdr message = message_of(&iov, 1);
	struct rsock *sock;
	ssize_t ret;

	if (addr && !addr_size)
		return -EFAULT;
	message.msg_name = addr;
	message.msg_namelen = addr ? *addr_size : 0;
	ret = rsock_enter(fd, &sock);
	if (ret)
		return ret;
	ret = receive_message(sock, &message, flags);
	rsock_leave(sock);
	if (ret >= 0 && addr)
		*addr_size = message.msg_namelen;
	return ret;
}

/* Unlike recv(), a read() of zero bytes neither waits nor takes a datagram. */
static ssize_t read_into(int fd, const struct iovec *iov, int count)
{
	struct transfer transfer = { 0 };
	struct rsock *sock;
	ssize_t ret = rsock_enter(fd, &sock);

	if (ret)
		return ret;
	ret = cursor_start(&transfer.cursor, iov, (size_t)count, false);
	if (!ret && transfer.cursor.left)
		ret = sock->ops->receive(sock, &transfer);
	rsock_leave(sock);
	return ret;
}

API ssize_t rrecv(int socket, void *buf, size_t len, int flags)
{
	const size_t done = stream_try_receive(socket, buf, len, flags);

	if (done)
		return (ssize_t)done;
	return rsock_data_result(socket, receive_from(socket, buf, len, flags, NULL, NULL));
}

API ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
		      socklen_t *addrlen)
{
	const size_t done = src_addr ? 0 : try_receive(socket, buf, len, flags);

	if (done)
		return (ssize_t)done;
	return rsock_data_result(socket, receive_from(socket, buf, len, flags, src_addr, addrlen));
}

static bool is_one_buffer(const struct msghdr *message)
{
	return message && message->msg_iovlen == 1 && message->msg_iov && !message->msg_name &&
	       !message->msg_controllen;
}

API ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags)
{
	struct rsock *sock;
	ssize_t ret = 0;

	if (is_one_buffer(msg))
		ret = (ssize_t)try_receive(socket, msg->msg_iov->iov_base, msg->msg_iov->iov_len,
					   flags);
	if (ret) {
		msg->msg_flags = 0;
		return ret;
	}
	ret = rsock_enter(socket, &sock);
	if (ret)
		return rsock_data_result(socket, ret);
	ret = receive_message(sock, msg, flags);
	rsock_leave(sock);
	return rsock_data_result(socket, ret);
}

API ssize_t rread(int socket, void *buf, size_t count)
{
	const size_t done = try_receive(socket, buf, count, 0);

	if (done)
		return (ssize_t)done;
	return rsock_data_result(socket, read_into(socket, &(struct iovec){ buf, count }, 1));
}

API ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt)
{
	return rsock_data_result(socket, read_into(socket, iov, iovcnt));
}

static int import_destination(const struct rsock *sock, const struct msghdr *message,
			      union sockaddr_any *addr)
{
	const struct sockaddr *given = message->msg_name;
	int ret;

	if (sock->type == SOCK_STREAM || !given)
		return 0;
	/* UDP lets an IPv6 socket name a plain IPv4 address. */
	if (message->msg_namelen >= sizeof(struct sockaddr_in) && given->sa_family == AF_INET)
		return address_import(AF_INET, given, message->msg_namelen, addr);
	ret = address_import(sock->family, given, message->msg_namelen, addr);
	return ret == -EAFNOSUPPORT && sock->family == AF_INET6 ? -EINVAL : ret;
}

static ssize_t send_message(struct rsock *sock, const struct msghdr *message, int flags)
{
	struct transfer transfer = { .flags = flags };
	int ret;

	if (!message)
		return -EFAULT;
	if (message->msg_controllen)
		return refuse(NULL, EOPNOTSUPP, "rsockets have no control messages");
	ret = cursor_start(&transfer.cursor, message->msg_iov, message->msg_iovlen, false);
	if (ret)
		return ret;
	ret = import_destination(sock, message, &transfer.addr);
	return ret ? ret : sock->ops->send(sock, &transfer);
}

__attribute__((noinline)) static ssize_t send_to(int fd, const void *buffer, size_t size, int flags,
						 const struct sockaddr *addr, socklen_t addr_size)
{
	const struct iovec iov = { unconst(buffer), size };
	struct msghdr message = message_of(&iov, 1);
	struct rsock *sock;
	ssize_t ret = rsock_enter(fd, &sock);

	if (ret)
		return ret;
	message.msg_name = unconst(addr);
	message.msg_namelen = addr_size;
	ret = send_message(sock, &message, flags);
	rsock_leave(sock);
	return ret;
}

API ssize_t rsend(int socket, const void *buf, size_t len, int flags)
{
	if (stream_try_send(socket, buf, len, flags))
		return (ssize_t)len;
	return rsock_data_result(socket, send_to(socket, buf, len, flags, NULL, 0));
}

API ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
		    const struct sockaddr *dest_addr, socklen_t addrlen)
{
	if (try_send(socket, buf, len, flags))
		return (ssize_t)len;
	return rsock_data_result(socket, send_to(socket, buf, len, flags, dest_addr, addrlen));
}

API ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags)
{
	struct rsock *sock;
	ssize_t ret;

	if (is_one_buffer(msg) &&
	    try_send(socket, msg->msg_iov->iov_base, msg->msg_iov->iov_len, flags))
		return (ssize_t)msg->msg_iov->iov_len;
	ret = rsock_enter(socket, &sock);
	if (ret)
		return rsock_data_result(socket, ret);
	ret = msg && msg->msg_iovlen > IOV_MAX ? -EMSGSIZE : send_message(sock, msg, flags);
	rsock_leave(sock);
	return rsock_data_result(socket, ret);
}

API ssize_t rwrite(int socket, const void *buf, size_t count)
{
	if (try_send(socket, buf, count, 0))
		return (ssize_t)count;
	return rsock_data_result(socket, send_to(socket, buf, count, 0, NULL, 0));
}

/* Unlike write(), a writev() of zero bytes neither fails nor makes a datagram. */
static ssize_t write_from(int fd, const struct iovec *iov, int count)
{
	struct transfer transfer = { 0 };
	struct rsock *sock;
	ssize_t ret = rsock_enter(fd, &sock);

	if (ret)
		return ret;
	ret = cursor_start(&transfer.cursor, iov, (size_t)count, false);
	if (!ret && transfer.cursor.left)
		ret = sock->ops->send(sock, &transfer);
	rsock_leave(sock);
	return ret;
}

API ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt)
{
	return rsock_data_result(socket, write_from(socket, iov, iovcnt));
}

static int map_buffer(struct rsock *sock, void *buffer, size_t size, int protection, int64_t offset)
{
	struct stream *stream = stream_of(sock);

	if (sock->type != SOCK_STREAM)
		return -EOPNOTSUPP;
	if (protection & ~PROT_WRITE)
		return refuse(NULL, EINVAL, "a buffer is mapped with PROT_WRITE or PROT_NONE");
	if (!buffer || !size || (uint32_t)size != size || (uint64_t)offset > UINT64_MAX - size)
		return refuse(NULL, EINVAL, "the buffer is NULL, or its size or offset absurd");
	if (stream->state != STREAM_CONNECTED)
		return -ENOTCONN;
	return iomaps_add(&stream->iomaps, protection ? stream->qp.pd : NULL,
			  stream->flow.peer.iomaps, buffer, size, (uint64_t)offset);
}

API int64_t riomap(int socket, void *buf, size_t len, int prot, int flags, int64_t offset)
{
	const int64_t chosen = offset == -1 ? (int64_t)(uintptr_t)buf : offset;
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	(void)flags;
	if (ret)
		return rsock_result(socket, ret);
	ret = map_buffer(sock, buf, len, prot, chosen);
	rsock_leave(sock);
	return rsock_result(socket, ret) ? -1 : chosen;
}

API int riounmap(int socket, void *buf, size_t len)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	if (sock->type == SOCK_STREAM)
		ret = iomaps_remove(&stream_of(sock)->iomaps, buf, len);
	else
		ret = -EOPNOTSUPP;
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

static ssize_t write_at(struct rsock *sock, const struct iovec *iov, int64_t offset, int flags)
{
	struct transfer transfer = { .flags = flags };
	const int ret = cursor_start(&transfer.cursor, iov, 1, false);

	if (sock->type != SOCK_STREAM)
		return -EOPNOTSUPP;
	return ret ? ret : stream_write_at(stream_of(sock), &transfer, (uint64_t)offset);
}

API size_t riowrite(int socket, const void *buf, size_t count, int64_t offset, int flags)
{
	const struct iovec iov = { unconst(buf), count };
	struct rsock *sock;
	ssize_t ret = rsock_enter(socket, &sock);

	if (ret)
		return (size_t)rsock_data_result(socket, ret);
	ret = write_at(sock, &iov, offset, flags);
	rsock_leave(sock);
	return (size_t)rsock_data_result(socket, ret);
}
