// SPDX-License-Identifier: BSD-2-Clause
#include "tcp_bytes.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int64_t tcp_bytes(int fd)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	if (syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &size))
		return -1;
	return (int64_t)(info.tcpi_bytes_received + info.tcpi_bytes_sent - info.tcpi_bytes_retrans);
}
