/* SPDX-License-Identifier: BSD-2-Clause */
/* The proof of a transport: bytes that arrive while the kernel's count stands still came by RDMA.
 */
#ifndef PRELOAD_TCP_BYTES_H
#define PRELOAD_TCP_BYTES_H

#include <stdint.h>

/* What the kernel's socket has sent and received, added up. -1 if it is no TCP socket. */
int64_t tcp_bytes(int fd);

#endif
