// SPDX-License-Identifier: BSD-2-Clause
#include "differences.h"

const struct difference differences[] = {
	/* A connection cannot outlive exec, so its real descriptor is always close-on-exec. */
	[SURVIVES_EXEC] = { "0", "1" },
	/* rfcntl() has only the commands for flags. */
	[OTHER_FCNTL] = { "0", "EOPNOTSUPP" },
	/* The library raises no signals: no SIGIO, */
	[ASYNC_FLAG] = { "1", "0" },
	/* and no SIGPIPE. */
	[SIGPIPE_RAISED] = { "1", "0" },
	/* The protocol has no urgent data, */
	[URGENT_DATA] = { "1", "EOPNOTSUPP" },
	/* and nothing that a control message could set. */
	[CONTROL_MESSAGES] = { "1", "EOPNOTSUPP" },
	/* The peer has been told where the ring is, so it keeps its size. */
	[LATE_BUFFER_SIZE] = { "100000", "32768" },
	/* A peek always starts at the first unread byte. */
	[PEEK_OFFSET] = { "0", "ENOPROTOOPT" },
	/* rclose() ends the calls of other threads, where close() leaves them waiting. */
	[CLOSE_UNDER_A_CALL] = { "0", "EBADF" },

	/* Only IP and InfiniBand addresses lead to an RDMA device. */
	[OTHER_FAMILIES] = { "0", "EAFNOSUPPORT" },
	/* As upstream has it, any descriptor but an rsocket's is a bad one. */
	[NOT_A_SOCKET] = { "ENOTSOCK", "EBADF" },
	/* The connection manager allows no listener on the wildcard beside one on an address, */
	[SHARED_WILDCARD] = { "0", "EADDRINUSE" },
	/* and no other socket at a listener's address, even with SO_REUSEADDR. */
	[LISTENER_ON_A_REUSED_PORT] = { "0", "EADDRINUSE" },
	/* A loopback address stands for a port's own, which a listener on the wildcard sees, */
	[LOOPBACK_PEER] = { "1", "0" },
	/* and so a client on this host can use either to reach a listener on the other. */
	[LOOPBACK_REACH] = { "ECONNREFUSED", "0" },
	/* No message may follow that of SHUT_RDWR, so a close cannot tell of unread data. */
	[RESET_AFTER_SHUTDOWN] = { "EPIPE", "0" },

	/* A datagram is one packet of 2048 bytes, with its header. */
	[LONG_DATAGRAM] = { "0", "EMSGSIZE" },
};
