/* SPDX-License-Identifier: BSD-2-Clause */
/* The socket calls of the run in progress: the kernel's, or the library's. */
#ifndef TCP_NET_H
#define TCP_NET_H

#include <rdma/rsocket.h>
#include <stdbool.h>

struct socket_calls {
	bool rdma;
	__typeof__(rsocket) *socket;
	__typeof__(rbind) *bind;
	__typeof__(rlisten) *listen;
	__typeof__(raccept) *accept;
	__typeof__(rconnect) *connect;
	__typeof__(rshutdown) *shutdown;
	__typeof__(rclose) *close;
	__typeof__(rrecv) *recv;
	__typeof__(rrecvfrom) *recvfrom;
	__typeof__(rrecvmsg) *recvmsg;
	__typeof__(rread) *read;
	__typeof__(rreadv) *readv;
	__typeof__(rsend) *send;
	__typeof__(rsendto) *sendto;
	__typeof__(rsendmsg) *sendmsg;
	__typeof__(rwrite) *write;
	__typeof__(rwritev) *writev;
	__typeof__(rpoll) *poll;
	__typeof__(rselect) *select;
	__typeof__(repoll_create) *epoll_create;
	__typeof__(repoll_ctl) *epoll_ctl;
	__typeof__(repoll_wait) *epoll_wait;
	__typeof__(rgetpeername) *getpeername;
	__typeof__(rgetsockname) *getsockname;
	__typeof__(rsetsockopt) *setsockopt;
	__typeof__(rgetsockopt) *getsockopt;
	__typeof__(rfcntl) *fcntl;
};

extern const struct socket_calls kernel_calls;
extern const struct socket_calls rsocket_calls;
extern const struct socket_calls *net;

#endif
