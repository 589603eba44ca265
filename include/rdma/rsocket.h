/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sockets over RDMA. Both ends must use rsockets.
 *
 * A call takes the arguments of the system call whose name it has without the "r", and behaves as
 * that system call does on a TCP or UDP socket. The exceptions are noted here and in rsocket(7).
 *
 * The comments of the calls are also the source of their manual pages.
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
 * DOC: errors of any rsocket
 * EBADF: The descriptor is not an rsocket, or another thread closed it during the call.
 * EACCES: The rsocket was made by another process, such as the parent of a fork.
 */

/**
 * DOC: errors of transfers
 * EAGAIN: The call would wait, but the rsocket is non-blocking, MSG_DONTWAIT was given, or its
 *   time-out has passed.
 * EINTR: A signal came before any data had moved.
 * ECONNRESET: The peer aborted the connection, closed it with data unread, or broke the protocol.
 * ETIMEDOUT: The peer stopped answering the device.
 * ENODEV: The device was removed.
 * EFAULT: A buffer is NULL.
 */

/**
 * rsocket() - create an rsocket
 * @domain: AF_INET, AF_INET6 or, for streams, AF_IB
 * @type: SOCK_STREAM or SOCK_DGRAM, with SOCK_NONBLOCK and SOCK_CLOEXEC as wanted
 * @protocol: 0, or the type's own: IPPROTO_TCP or IPPROTO_UDP
 *
 * As socket(2), but the data goes by RDMA, and the peer must use rsockets too. Give the descriptor
 * only to the calls of rsocket.h, and close it with rclose(). It cannot be duplicated, is of no use
 * in a forked child, and never survives an exec.
 *
 * Return: a descriptor, or -1 with errno set.
 * Errors: as for starting up; exhaustion.
 * EAFNOSUPPORT: @domain is unknown, or AF_IB was given with SOCK_DGRAM.
 * ESOCKTNOSUPPORT: @type is another type of socket.
 * EPROTONOSUPPORT: @protocol does not go with @type.
 * EINVAL: @type or @protocol is out of range.
 * See: rbind(), rconnect(), rlisten(), rsetsockopt()
 */
int rsocket(int domain, int type, int protocol);

/**
 * rbind() - give an rsocket its local address
 * @socket: an unbound rsocket
 * @addr: an address of its family; port 0 picks a free port
 * @addrlen: the address's size
 *
 * As bind(2). A stream's address must be a wildcard, a loopback address or that of an RDMA port.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any rsocket; exhaustion.
 * EADDRINUSE: The port is taken.
 * EADDRNOTAVAIL: The address is not this host's.
 * ENODEV: A stream's address belongs to no RDMA port.
 * EACCES: The port is below 1024, and the process lacks CAP_NET_BIND_SERVICE.
 * EAFNOSUPPORT: The address is of another family.
 * EINVAL: The rsocket is bound already, or @addrlen is wrong.
 * EFAULT: @addr is NULL.
 * See: rconnect(), rgetsockname(), rlisten()
 */
int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen);

/**
 * rlisten() - let a stream receive connections
 * @socket: a stream; if it is unbound, it gets the wildcard and a free port
 * @backlog: how many connections are completed ahead of raccept(); cut to 4096
 *
 * As listen(2). Beyond the backlog, 4096 more requests wait unanswered, and further ones are
 * refused. Listeners of one process can share an address with SO_REUSEPORT.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any rsocket; exhaustion.
 * EADDRINUSE: Another rsocket is bound to the address, and does not share it.
 * EINVAL: The stream has been connected.
 * EOPNOTSUPP: The rsocket is not a stream.
 * See: raccept(), rbind()
 */
int rlisten(int socket, int backlog);

/**
 * raccept() - take a connection from a listener
 * @socket: the listener
 * @addr: receives the peer's address; may be NULL
 * @addrlen: holds the room in @addr, and receives the address's size
 *
 * As accept(2). Waits unless the listener is non-blocking. The new stream is blocking, and has the
 * listener's options.
 *
 * Return: the new stream's descriptor, or -1 with errno set.
 * Errors: as for any rsocket; exhaustion.
 * EAGAIN: No connection waits, and the listener is non-blocking or its SO_RCVTIMEO has passed.
 * EINTR: A signal interrupted the wait.
 * EINVAL: The stream is not listening, or the room is negative.
 * EOPNOTSUPP: The rsocket is not a stream.
 * ENODEV: The listener's device was removed.
 * EFAULT: @addr was given without @addrlen.
 * See: rclose(), rlisten(), rpoll()
 */
int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen);

/**
 * rconnect() - connect a stream, or choose a datagram socket's peer
 * @socket: the rsocket
 * @addr: the peer; AF_UNSPEC resets a stream to idle, or forgets a datagram socket's peer
 * @addrlen: the address's size
 *
 * As connect(2). A non-blocking stream goes on connecting in the background: wait for POLLOUT with
 * rpoll(), and then read SO_ERROR with rgetsockopt(). TCP_USER_TIMEOUT limits the attempt.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any rsocket; exhaustion.
 * EINPROGRESS: The attempt goes on, because the stream is non-blocking or its SO_SNDTIMEO has
 *   passed.
 * EALREADY: An earlier attempt is still going on.
 * EINTR: A signal interrupted the wait. The attempt goes on.
 * EISCONN: The stream is connected, or listens.
 * ECONNREFUSED: No rsocket listens there, or it refused.
 * ENODEV: No RDMA device leads to the address.
 * ENETUNREACH: There is no IP route, or the port has no subnet manager.
 * EHOSTUNREACH: The address or the route could not be resolved.
 * ETIMEDOUT: The peer did not answer in time.
 * EAFNOSUPPORT: The address is of another family.
 * EINVAL: @addrlen is wrong.
 * EFAULT: @addr is NULL.
 * See: raccept(), rrecv(), rsend(), rshutdown()
 */
int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen);

/**
 * rshutdown() - end one direction of a connection, or both
 * @socket: a connected rsocket
 * @how: SHUT_RD, SHUT_WR or SHUT_RDWR
 *
 * As shutdown(2). After SHUT_WR the peer of a stream reads what was sent, and then the end of the
 * file. The descriptor stays open until rclose().
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any rsocket.
 * EINVAL: @how is unknown.
 * ENOTCONN: The rsocket is not connected.
 */
int rshutdown(int socket, int how);

/**
 * rclose() - close an rsocket or a set from repoll_create()
 * @socket: its descriptor
 *
 * Waits until the data that was sent has reached the peer's memory, whether or not the peer reads.
 * CLOSING in rsocket(7) gives the time limits, and says when the peer is reset. Calls that are
 * blocked on the socket in other threads fail with EBADF.
 *
 * A forked child may close what it has inherited; its parent's connection goes on.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EBADF: @socket is neither an rsocket nor a set.
 * See: repoll_create(), rshutdown(), rsocket(), close(2)
 */
int rclose(int socket);

/**
 * rrecv() - receive from an rsocket
 * rrecvfrom() - the same, and learn the sender
 * rrecvmsg() - the same, into several buffers
 * @socket: the rsocket
 * @buf: receives the data
 * @len: its size
 * @flags: any of MSG_DONTWAIT, MSG_PEEK, MSG_TRUNC and MSG_WAITALL
 * @src_addr: receives a datagram's sender; may be NULL
 * @addrlen: holds the room in @src_addr, and receives the address's size
 * @msg: the buffers, and the room for the sender; no control messages are returned
 *
 * As recv(2). A stream gives the bytes that have arrived, and a datagram socket one datagram, of
 * which the part that does not fit is lost. The call waits for data, for at most SO_RCVTIMEO.
 *
 * Return: the number of bytes; 0 at the end of a stream, as when the peer has closed it or died; or
 * -1 with errno set.
 * Errors: as for any rsocket; transfers.
 * ENOTCONN: The stream is not connected.
 * ECONNREFUSED: Nothing is bound at a connected datagram socket's peer.
 * EINVAL: MSG_OOB was given for a stream, or a size is out of range.
 * EMSGSIZE: There are more than IOV_MAX buffers.
 * See: rpoll(), rread(), rsend()
 */
ssize_t rrecv(int socket, void *buf, size_t len, int flags);
ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
		  socklen_t *addrlen);
ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags);

/**
 * rread() - read from an rsocket
 * rreadv() - the same, into several buffers
 * @socket: the rsocket
 * @buf: receives the data
 * @count: its size
 * @iov: the buffers
 * @iovcnt: their number, at most IOV_MAX
 *
 * As rrecv() without flags, except that a read of no bytes returns at once, and takes no datagram.
 *
 * Return: the number of bytes, 0 at the end of a stream, or -1 with errno set.
 * Errors: as for any rsocket; transfers.
 * ENOTCONN: The stream is not connected.
 * EINVAL: @iovcnt or the total size is out of range.
 * See: rwrite(), read(2), readv(2)
 */
ssize_t rread(int socket, void *buf, size_t count);
ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt);

/**
 * rsend() - send on an rsocket
 * rsendto() - the same, to a given address
 * rsendmsg() - the same, from several buffers
 * @socket: the rsocket
 * @buf: the data, which needs no registration
 * @len: its size
 * @flags: 0 or MSG_DONTWAIT
 * @dest_addr: a datagram's destination, or NULL for the peer; a stream ignores it
 * @addrlen: the address's size
 * @msg: the buffers and the destination
 *
 * As send(2), but SIGPIPE is never raised. The data is copied before the call returns, and is never
 * delayed to be merged with more. A stream waits for room at the peer, for at most SO_SNDTIMEO.
 *
 * A datagram holds at most 2040 bytes on IPv4, and 2024 on IPv6. Upstream's library receives only
 * 2032 and 2020 of those that come by UDP.
 *
 * Return: the number of bytes sent, which can be short if a stream's wait ends early; or -1 with
 * errno set.
 * Errors: as for any rsocket; transfers; exhaustion.
 * EPIPE: The stream is not connected, or the rsocket is shut down for sending.
 * EMSGSIZE: The datagram is too long, or there are more than IOV_MAX buffers.
 * EDESTADDRREQ: A datagram has no destination.
 * ECONNREFUSED: Nothing is bound at a connected datagram socket's peer.
 * EOPNOTSUPP: MSG_OOB or a control message was given.
 * EINVAL: A size is out of range.
 * See: riowrite(), rpoll(), rrecv(), rwrite()
 */
ssize_t rsend(int socket, const void *buf, size_t len, int flags);
ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
		const struct sockaddr *dest_addr, socklen_t addrlen);
ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags);

/**
 * rwrite() - write to an rsocket
 * rwritev() - the same, from several buffers
 * @socket: a connected rsocket
 * @buf: the data
 * @count: its size
 * @iov: the buffers
 * @iovcnt: their number, at most IOV_MAX
 *
 * As rsend() without flags, except that rwritev() of no bytes makes no datagram.
 *
 * Return: the number of bytes written, or -1 with errno set.
 * Errors: as for any rsocket; transfers; exhaustion.
 * EPIPE: The stream is not connected, or the rsocket is shut down for sending.
 * EMSGSIZE: The datagram is too long.
 * EDESTADDRREQ: The datagram socket has no peer.
 * EINVAL: @iovcnt or the total size is out of range.
 * See: rread(), write(2), writev(2)
 */
ssize_t rwrite(int socket, const void *buf, size_t count);
ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt);

/**
 * rpoll() - wait for rsockets and ordinary descriptors
 * @fds: the descriptors, and the events wanted
 * @nfds: their number
 * @timeout: in milliseconds; negative for no limit
 *
 * As poll(2), with the events of a TCP or UDP socket: a peer's close gives POLLIN and POLLRDHUP. An
 * rsocket that a forked child has inherited gives POLLERR. The call spins briefly before it sleeps.
 *
 * Return: the number of entries with events, 0 if the time ran out, or -1 with errno set.
 * Errors: as for exhaustion.
 * EINTR: A signal interrupted the wait.
 * See: repoll_wait(), rppoll(), rselect()
 */
int rpoll(struct pollfd *fds, nfds_t nfds, int timeout);

/**
 * rselect() - wait for sets of rsockets and ordinary descriptors
 * @nfds: the highest descriptor plus 1
 * @readfds: those to read from; may be NULL
 * @writefds: those to write to; may be NULL
 * @exceptfds: those to watch for urgent data, which rsockets never have; may be NULL
 * @timeout: the longest wait, and receives the time left; NULL for no limit
 *
 * As select(2). Each set is left with its ready descriptors.
 *
 * Return: the number of bits left in the sets, 0 if the time ran out, or -1 with errno set.
 * Errors: as for exhaustion.
 * EBADF: A descriptor is not open.
 * EINTR: A signal interrupted the wait.
 * EINVAL: @nfds or @timeout is negative.
 * See: repoll_wait(), rpoll()
 */
int rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
	    struct timeval *timeout);

/* Defined by this header, and not by upstream's, for rppoll() and rsocket_hold_signals(). */
#define RSOCKET_HAS_SIGNAL_CALLS 1

struct timespec;

/**
 * rppoll() - wait for descriptors or for a signal
 * @fds: rsockets and ordinary descriptors, and the events wanted
 * @nfds: their number
 * @timeout: the longest wait; NULL for no limit
 * @mask: the signal mask that is in force while the call sleeps; NULL to keep the thread's
 *
 * This call is to rpoll() what ppoll(2) is to poll(2). Upstream's library lacks this call.
 *
 * Return: the number of entries with events, 0 if the time ran out, or -1 with errno set.
 * Errors: as for exhaustion.
 * EINTR: A signal interrupted the wait.
 * EINVAL: @timeout is not a valid duration.
 * Types: RSOCKET_HAS_SIGNAL_CALLS
 * See: rsocket_hold_signals()
 */
int rppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *mask);

/**
 * rsocket_hold_signals() - let signal handlers use the rsockets that they interrupt
 *
 * After this call, a thread blocks signals while it holds one of the library's locks, which costs
 * two system calls each time, except under librspreload. Creating, connecting and closing still
 * call malloc() and free(), as does a socket's first long send.
 *
 * The setting is for the whole process, and cannot be undone. Upstream's library lacks this call.
 *
 * Types: RSOCKET_HAS_SIGNAL_CALLS
 * See: rppoll(), signal-safety(7)
 */
void rsocket_hold_signals(void);

/**
 * repoll_create() - create a set of rsockets and ordinary descriptors
 * @flags: EPOLL_CLOEXEC or 0; other bits are ignored
 *
 * As epoll_create1(2). The set's descriptor is readable while a member may be ready, so
 * repoll_wait() can then find nothing. Close it with rclose().
 *
 * Return: a descriptor, or -1 with errno set.
 * Errors: as for exhaustion.
 * See: repoll_ctl(), rpoll(), epoll(7)
 */
int repoll_create(int flags);

/**
 * repoll_ctl() - add, change or remove a member of a set
 * @epfd: from repoll_create()
 * @op: EPOLL_CTL_ADD, EPOLL_CTL_MOD or EPOLL_CTL_DEL
 * @fd: an rsocket or an ordinary descriptor
 * @event: the events wanted, and the data to report; unused when removing
 *
 * As epoll_ctl(2), with EPOLLET and EPOLLONESHOT. On an rsocket EPOLLEXCLUSIVE is checked, but has
 * no effect. Closing an rsocket removes it from every set.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for exhaustion.
 * EBADF: A descriptor is not open.
 * EINVAL: @epfd is not a set, @op is unknown, or EPOLLEXCLUSIVE is misused.
 * EEXIST: The descriptor to add is a member already.
 * ENOENT: The descriptor to change or remove is not a member.
 * EFAULT: @event is NULL.
 * EACCES: The set or the rsocket was made by another process.
 * See: repoll_create(), repoll_wait()
 */
int repoll_ctl(int epfd, int op, int fd, struct epoll_event *event);

/**
 * repoll_wait() - wait for the members of a set
 * @epfd: from repoll_create()
 * @events: receives the ready members
 * @maxevents: the room in @events
 * @timeout: in milliseconds; negative for no limit
 *
 * As epoll_wait(2). Idle members add nothing to its cost. If more are ready than fit, they take
 * turns.
 *
 * Return: the number of events, 0 if the time ran out, or -1 with errno set.
 * Errors:
 * EBADF: @epfd is not open.
 * EINVAL: @epfd is not a set, or @maxevents is out of range.
 * EINTR: A signal interrupted the wait.
 * EFAULT: @events is NULL.
 * EACCES: The set was made by another process.
 * See: repoll_create(), repoll_ctl(), rpoll()
 */
int repoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout);

/**
 * rgetpeername() - get the address of an rsocket's peer
 * rgetsockname() - get its local address
 * @socket: the rsocket
 * @addr: receives the address, cut to the room
 * @addrlen: holds the room in @addr, and receives the address's full size
 *
 * As getpeername(2) and getsockname(2). On AF_IB the accepting end does not learn its peer's port.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any rsocket.
 * ENOTCONN: rgetpeername() found no peer.
 * EFAULT: A pointer is NULL.
 * EINVAL: The room is negative.
 * See: raccept(), rbind(), rconnect()
 * Title: get the remote or the local address of an rsocket
 */
int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen);
int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen);

#define SOL_RDMA 0x10000

/*
 * The options at level SOL_RDMA. Set them before a stream connects, and before a datagram socket is
 * bound or used. Accepted sockets inherit the listener's sizes. A size is a uint32_t, is cut to
 * what the device allows, and reads back as it is in use. rsocket(7) names the files that hold the
 * defaults.
 */
enum {
	RDMA_SQSIZE,	/* sends that can be under way */
	RDMA_RQSIZE,	/* messages that the peer can send between two calls on this end */
	RDMA_INLINE,	/* the longest send that needs no registered buffer */
	RDMA_IOMAPSIZE, /* how many regions the peer can offer with riomap(); at most 32512 */
	RDMA_ROUTE	/* 1 to 16 struct ibv_path_data, which replace route resolution */
};

/**
 * rsetsockopt() - set an option of an rsocket
 * rgetsockopt() - read one
 * @socket: the rsocket
 * @level: SOL_RDMA, or a level of TCP and UDP sockets
 * @optname: an option of that level
 * @optval: its value
 * @optlen: the value's size; for rgetsockopt() it holds the room, and receives the size
 *
 * As setsockopt(2) and getsockopt(2). The options of kernel sockets are checked and remembered as
 * the kernel would. rsocket(7) lists those that have an effect on RDMA.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any rsocket.
 * ENOPROTOOPT: The option is unknown, is SO_PEEK_OFF, or is at level SOL_UDP.
 * EINVAL: The size or the value is wrong, or it is too late to set the option.
 * EFAULT: A pointer is NULL.
 * ENOMEM: Memory has run out.
 * Types: RDMA_SQSIZE
 * See: rfcntl(), riomap(), socket(7), tcp(7)
 * Title: set or read an option of an rsocket
 */
int rsetsockopt(int socket, int level, int optname, const void *optval, socklen_t optlen);
int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen);

/**
 * rfcntl() - read or set the flags of an rsocket
 * @socket: the rsocket
 * @cmd: F_GETFL or F_GETFD; or F_SETFL or F_SETFD, followed by the flags as an int
 *
 * As fcntl(2). O_NONBLOCK makes the rsocket non-blocking, and O_ASYNC is ignored. FD_CLOEXEC reads
 * back as it was set, but an rsocket never survives an exec.
 *
 * Return: the flags for F_GETFL and F_GETFD, 0 for the others, or -1 with errno set.
 * Errors: as for any rsocket.
 * EOPNOTSUPP: @cmd is another command.
 * See: rsetsockopt(), rsocket()
 */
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
 * Return: the offset, or -1 with errno set.
 * Errors: as for any rsocket.
 * EINVAL: @buf is NULL, or @len, @prot or @offset is out of range.
 * ENOMEM: The peer's RDMA_IOMAPSIZE, which is 0 by default, is used up; or locked memory has run
 *   out.
 * ENOTCONN: The stream is not connected.
 * EOPNOTSUPP: The rsocket is not a stream.
 * See: riounmap(), riowrite(), rsetsockopt(), riostream(1)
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
 * Return: 0, or -1 with errno set.
 * Errors: as for any rsocket.
 * EINVAL: No such buffer is mapped.
 * EOPNOTSUPP: The rsocket is not a stream.
 * See: riomap(), riowrite()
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
 * Return: the number of bytes written, or (size_t)-1 with errno set. The number is short, possibly
 * 0, where the peer's regions end.
 * Errors: as for any rsocket; transfers.
 * EPIPE: The stream is not connected, or is shut down for sending.
 * EOPNOTSUPP: The rsocket is not a stream.
 * See: riomap(), rsend(), rsetsockopt()
 */
size_t riowrite(int socket, const void *buf, size_t count, int64_t offset, int flags);

#ifdef __cplusplus
}
#endif

#endif
