// SPDX-License-Identifier: BSD-2-Clause
#include "net.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

/* glibc declares address arguments as transparent unions, which ISO C finds incompatible. */
__extension__ const struct socket_calls kernel_calls = {
	.socket = socket,
	.bind = bind,
	.listen = listen,
	.accept = accept,
	.connect = connect,
	.shutdown = shutdown,
	.close = close,
	.recv = recv,
	.recvfrom = recvfrom,
	.recvmsg = recvmsg,
	.read = read,
	.readv = readv,
	.send = send,
	.sendto = sendto,
	.sendmsg = sendmsg,
	.write = write,
	.writev = writev,
	.poll = poll,
	.select = select,
	.epoll_create = epoll_create1,
	.epoll_ctl = epoll_ctl,
	.epoll_wait = epoll_wait,
	.getpeername = getpeername,
	.getsockname = getsockname,
	.setsockopt = setsockopt,
	.getsockopt = getsockopt,
	.fcntl = fcntl,
};

const struct socket_calls rsocket_calls = {
	.rdma = true,
	.socket = rsocket,
	.bind = rbind,
	.listen = rlisten,
	.accept = raccept,
	.connect = rconnect,
	.shutdown = rshutdown,
	.close = rclose,
	.recv = rrecv,
	.recvfrom = rrecvfrom,
	.recvmsg = rrecvmsg,
	.read = rread,
	.readv = rreadv,
	.send = rsend,
	.sendto = rsendto,
	.sendmsg = rsendmsg,
	.write = rwrite,
	.writev = rwritev,
	.poll = rpoll,
	.select = rselect,
	.epoll_create = repoll_create,
	.epoll_ctl = repoll_ctl,
	.epoll_wait = repoll_wait,
	.getpeername = rgetpeername,
	.getsockname = rgetsockname,
	.setsockopt = rsetsockopt,
	.getsockopt = rgetsockopt,
	.fcntl = rfcntl,
};

const struct socket_calls *net;
