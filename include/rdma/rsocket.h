/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sockets over RDMA. Both ends must use rsockets.
 *
 * A call takes the arguments of the system call whose name it has without the "r", and behaves as
 * that does on a TCP or UDP socket. Only the differences are noted here and in docs/rsockets.md.
 * Give an rsocket's descriptor to these calls only. Any other descriptor gives EBADF, except in the
 * calls that wait for several. No call raises SIGPIPE.
 */
#ifndef RSOCKET_H
#define RSOCKET_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * rsocket() - create an rsocket
 * @domain: AF_INET, AF_INET6 or, for streams, AF_IB
 * @type: SOCK_STREAM or SOCK_DGRAM, with SOCK_NONBLOCK and SOCK_CLOEXEC as wanted
 * @protocol: 0, or the type's own: IPPROTO_TCP or IPPROTO_UDP
 *
 * Return: a descriptor, or -1 with errno set; ENODEV if there is no RDMA device.
 */
int rsocket(int domain, int type, int protocol);

/* A stream's address must be a wildcard, a loopback address or an RDMA port's; else ENODEV. */
int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen);
int rlisten(int socket, int backlog);
int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen);
/* A stream gives ENODEV if no RDMA device leads to the address. */
int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen);
int rshutdown(int socket, int how);

/**
 * rclose() - close an rsocket or a set from repoll_create()
 * @socket: its descriptor
 *
 * Waits until the data that was sent has reached the peer's memory, whether or not the peer reads:
 * for 10 s at most, or the time given with SO_LINGER. Calls that are blocked on the socket in
 * other threads fail with EBADF.
 *
 * Return: 0, or -1 with errno EBADF.
 */
int rclose(int socket);

/* Flags: MSG_DONTWAIT, MSG_PEEK, MSG_TRUNC and MSG_WAITALL. No control messages are returned. */
ssize_t rrecv(int socket, void *buf, size_t len, int flags);
ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
		  socklen_t *addrlen);
ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags);
ssize_t rread(int socket, void *buf, size_t count);
ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt);

/*
 * Flags: MSG_DONTWAIT. MSG_OOB and control messages give EOPNOTSUPP. A datagram holds at most 2040
 * bytes on IPv4 and 2024 on IPv6; a longer one gives EMSGSIZE.
 */
ssize_t rsend(int socket, const void *buf, size_t len, int flags);
ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
		const struct sockaddr *dest_addr, socklen_t addrlen);
ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags);
ssize_t rwrite(int socket, const void *buf, size_t count);
ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt);

/* These take rsockets and ordinary descriptors together. */
int rpoll(struct pollfd *fds, nfds_t nfds, int timeout);
int rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
	    struct timeval *timeout);

/* Our own two calls, which upstream's library lacks. */
#define RSOCKET_HAS_SIGNAL_CALLS 1

struct timespec;

/* As ppoll(). The mask is in force while the call sleeps. */
int rppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const __sigset_t *mask);

/**
 * rsocket_hold_signals() - let signal handlers use the rsockets that they interrupt
 *
 * From now on a signal waits while its thread holds one of the library's locks, which costs two
 * system calls each time. Creating, connecting and closing still call malloc() and free(), as does
 * a socket's first long send.
 */
void rsocket_hold_signals(void);

/**
 * repoll_create() - create a set of rsockets and ordinary descriptors, as epoll_create1() does
 * @flags: EPOLL_CLOEXEC or 0; other bits are ignored
 *
 * The set's descriptor is readable while a member may be ready. Close it with rclose().
 *
 * Return: a descriptor, or -1 with errno set.
 */
int repoll_create(int flags);
int repoll_ctl(int epfd, int op, int fd, struct epoll_event *event);
int repoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout);

int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen);
int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen);

/*
 * Set these before a stream connects, and before a datagram socket is bound or used; later they
 * give EINVAL. Accepted sockets inherit the listener's sizes. A size is a uint32_t, is cut to what
 * the device allows, and reads back as it is in use.
 */
#define SOL_RDMA 0x10000
enum {
	RDMA_SQSIZE,	/* sends that can be under way */
	RDMA_RQSIZE,	/* messages that the peer can send between two calls on this end */
	RDMA_INLINE,	/* the longest send that needs no registered buffer */
	RDMA_IOMAPSIZE, /* how many regions the peer can offer with riomap(); at most 32512 */
	RDMA_ROUTE	/* an array of struct ibv_path_data, which replaces route resolution */
};

int rsetsockopt(int socket, int level, int optname, const void *optval, socklen_t optlen);
int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen);

/* F_GETFL, F_SETFL, F_GETFD and F_SETFD. Other commands give EOPNOTSUPP. */
int rfcntl(int socket, int cmd, ...);

/**
 * riomap() - let the peer write straight into a buffer
 * @socket: a connected stream
 * @buf: the buffer, which must stay valid until riounmap() or rclose()
 * @len: its size, from 1 byte to 4 GiB - 1
 * @prot: PROT_WRITE, or PROT_NONE to offer nothing to the peer
 * @flags: ignored
 * @offset: the number by which the peer names the first byte, or -1 for the buffer's address
 *
 * The peer knows the region once it has read data that was sent after this call. Offsets have 64
 * bits whatever the size of the caller's off_t.
 *
 * Return: the offset, or -1 with errno set; ENOMEM if the peer's RDMA_IOMAPSIZE is used up.
 */
int64_t riomap(int socket, void *buf, size_t len, int prot, int flags, int64_t offset);

/**
 * riounmap() - withdraw a buffer
 * @socket: the stream
 * @buf: as given to riomap()
 * @len: as given to riomap()
 *
 * The peer is not told. If it writes there again, the connection is reset.
 *
 * Return: 0, or -1 with errno set; EINVAL if no such buffer is mapped.
 */
int riounmap(int socket, void *buf, size_t len);

/**
 * riowrite() - write into a buffer that the peer has mapped
 * @socket: a connected stream whose RDMA_IOMAPSIZE is not 0
 * @buf: the data
 * @count: its size
 * @offset: where it goes
 * @flags: 0 or MSG_DONTWAIT
 *
 * The peer is not told, but the bytes are in place before any that are sent later can be read.
 *
 * Return: the number of bytes written, or (size_t)-1 with errno set as by rsend(). The number is
 * short, possibly 0, where the peer's regions end.
 */
size_t riowrite(int socket, const void *buf, size_t count, int64_t offset, int flags);

#ifdef __cplusplus
}
#endif

#endif
