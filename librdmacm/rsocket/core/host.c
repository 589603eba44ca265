// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/socket.h"

#include "common/fd.h"
#include "common/macros.h"

bool host_find_source(const union sockaddr_any *to, union sockaddr_any *from)
{
	const int fd = socket(to->sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*from);
	bool found;

	if (fd < 0)
		return false;
	*from = sockaddr_load(NULL);
	found = !connect(fd, &to->sa, sockaddr_size(&to->sa)) && !getsockname(fd, &from->sa, &size);
	sockaddr_set_port(from, 0);
	fd_close(fd);
	return found;
}

int host_try_bind(const union sockaddr_any *addr)
{
	const int fd = socket(addr->sa.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int ret;

	if (fd < 0)
		return last_error();
	ret = bind(fd, &addr->sa, sockaddr_size(&addr->sa)) ? last_error() : 0;
	fd_close(fd);
	return ret;
}
