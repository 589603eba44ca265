// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/kernel.h"

#include <linux/sockios.h>
#include <linux/tcp.h> /* libc's struct tcp_info lacks the byte counts */
#include <netinet/in.h>
#include <sys/stat.h>

#include "common/compat.h"
#include "preload/base/real.h"

#ifndef SO_BUF_LOCK /* Linux 5.14 */
#define SO_BUF_LOCK 72
#endif

/* Values of tcpi_state, which <linux/tcp.h> does not name. */
enum {
	STATE_ESTABLISHED = 1,
	STATE_SYN_SENT = 2,
	STATE_CLOSE = 7,
	STATE_CLOSE_WAIT = 8,
};

/* A connection can move only while these options have their default values. */
static const struct {
	int level;
	int name;
	int value;
} tcp_only_options[] = {
	{ SOL_SOCKET, SO_RCVLOWAT, 1 },
	{ SOL_SOCKET, SO_PEEK_OFF, -1 },
	{ SOL_SOCKET, SO_ZEROCOPY, 0 },
	{ SOL_SOCKET, SO_TIMESTAMP_OLD, 0 },
	{ SOL_SOCKET, SO_TIMESTAMP_NEW, 0 },
	{ SOL_SOCKET, SO_TIMESTAMPNS_OLD, 0 },
	{ SOL_SOCKET, SO_TIMESTAMPNS_NEW, 0 },
	{ SOL_SOCKET, SO_TIMESTAMPING_OLD, 0 },
	{ SOL_SOCKET, SO_TIMESTAMPING_NEW, 0 },
	{ SOL_SOCKET, SO_MAX_PACING_RATE, -1 },
	{ IPPROTO_TCP, TCP_INQ, 0 },
	{ IPPROTO_TCP, TCP_ULP, 0 },
	{ IPPROTO_TCP, TCP_REPAIR, 0 },
	{ IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 0 },
};

int kernel_option(int fd, int level, int name, int fallback)
{
	socklen_t size = sizeof(int);
	int value = fallback;

	REAL(getsockopt)(fd, level, name, &value, &size);
	return value;
}

void kernel_set_option(int fd, int level, int name, int value)
{
	REAL(setsockopt)(fd, level, name, &value, sizeof(value));
}

int kernel_events(int fd, short events)
{
	struct pollfd request = { fd, events, 0 };

	REAL(poll)(&request, 1, 0);
	return fd < 0 ? POLLNVAL : request.revents;
}

uint64_t kernel_inode(int fd)
{
	struct stat64 status;

	return !fstat64(fd, &status) && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static struct tcp_info info_of(int fd)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	REAL(getsockopt)(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
	return info;
}

/* A connect that failed although a segment arrived was refused by a RST. */
enum connect_state kernel_connect_state(int fd)
{
	const struct tcp_info info = info_of(fd);

	if (info.tcpi_state == STATE_SYN_SENT)
		return CONNECT_PENDING;
	if (info.tcpi_state == STATE_CLOSE && info.tcpi_segs_in && !info.tcpi_bytes_acked)
		return CONNECT_REFUSED;
	return CONNECT_OVER;
}

bool kernel_is_established(int fd)
{
	return info_of(fd).tcpi_state == STATE_ESTABLISHED && !kernel_events(fd, POLLRDHUP);
}

/* The usual answer of kernel_has_sent(), with nothing cleared or copied. */
bool kernel_is_idle_after(int fd, uint64_t bytes)
{
	struct tcp_info info;
	const socklen_t needed = offsetof(struct tcp_info, tcpi_min_rtt);
	socklen_t size = needed;

	return !REAL(getsockopt)(fd, IPPROTO_TCP, TCP_INFO, &info, &size) && size == needed &&
	       info.tcpi_state == STATE_ESTABLISHED && !info.tcpi_unacked &&
	       !info.tcpi_notsent_bytes && info.tcpi_bytes_acked == bytes;
}

static uint32_t queue_length(int fd, unsigned long request)
{
	int length = 0;

	REAL(ioctl)(fd, request, &length);
	return (uint32_t)length;
}

uint32_t kernel_unread(int fd)
{
	return queue_length(fd, SIOCINQ);
}

/* This function and the next retry if a segment changes the counters between their queries. */
bool kernel_has_sent(int fd, uint64_t bytes)
{
	for (;;) {
		const struct tcp_info info = info_of(fd);
		const bool is_idle = !info.tcpi_unacked && !info.tcpi_notsent_bytes;
		const uint64_t taken =
			info.tcpi_bytes_acked + (is_idle ? 0 : queue_length(fd, SIOCOUTQ));

		/* A reset connection has lost its counters, and can send nothing more anyway. */
		if (info.tcpi_state == STATE_CLOSE)
			return true;
		if (!is_idle && info_of(fd).tcpi_bytes_acked != info.tcpi_bytes_acked)
			continue;
		return taken == bytes && (info.tcpi_state == STATE_ESTABLISHED ||
					  info.tcpi_state == STATE_CLOSE_WAIT);
	}
}

bool kernel_has_delivered(int fd, uint64_t bytes)
{
	for (;;) {
		const uint64_t received = info_of(fd).tcpi_bytes_received;
		const uint32_t unread = kernel_unread(fd);

		if (info_of(fd).tcpi_bytes_received == received)
			return received - unread == bytes;
	}
}

static bool is_send_timeout(int level, int name)
{
	return level == SOL_SOCKET && (name == SO_SNDTIMEO_OLD || name == SO_SNDTIMEO_NEW);
}

/* A send that waits on a full ring must outlast the return to TCP, which has more room. */
static bool has_short_send_timeout(int fd)
{
	struct timeval limit = { 0 };
	socklen_t size = sizeof(limit);

	REAL(getsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, &size);
	return limit.tv_sec == 1 || (!limit.tv_sec && limit.tv_usec);
}

/* Returns the option's index in tcp_only_options, or the table's size if it is not there. */
static size_t find_option(int level, int name)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(tcp_only_options) &&
	       (tcp_only_options[i].level != level || tcp_only_options[i].name != name))
		i++;
	return i;
}

bool kernel_option_needs_tcp(int fd, int level, int name)
{
	const size_t i = find_option(level, name);

	if (i == ARRAY_SIZE(tcp_only_options))
		return is_send_timeout(level, name) && has_short_send_timeout(fd);
	return kernel_option(fd, level, name, tcp_only_options[i].value) !=
	       tcp_only_options[i].value;
}

bool kernel_options_need_tcp(int fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(tcp_only_options); i++)
		if (kernel_option_needs_tcp(fd, tcp_only_options[i].level,
					    tcp_only_options[i].name))
			return true;
	return has_short_send_timeout(fd);
}

void kernel_push(int fd)
{
	const int no_delay = kernel_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);

	kernel_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	if (!no_delay)
		kernel_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 0);
}

ssize_t kernel_send_urgently(int fd, const void *bytes, size_t size)
{
	const int buffer = kernel_option(fd, SOL_SOCKET, SO_SNDBUF, 0);
	const int locks = kernel_option(fd, SOL_SOCKET, SO_BUF_LOCK, 0);
	const int low_water = kernel_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 0);
	ssize_t ret;

	/* The kernel caps the value at net.core.wmem_max, and doubles it. */
	kernel_set_option(fd, SOL_SOCKET, SO_SNDBUF, INT32_MAX / 2);
	kernel_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, INT32_MAX);
	ret = negative_errno(REAL(send)(fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL));
	kernel_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, low_water);
	kernel_set_option(fd, SOL_SOCKET, SO_SNDBUF, buffer / 2);
	kernel_set_option(fd, SOL_SOCKET, SO_BUF_LOCK, locks);
	return ret;
}

void kernel_abort(int fd)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	(void)REAL(connect)(fd, &nowhere, sizeof(nowhere));
	/* The shutdown makes the socket readable, as a reset from the peer would. */
	if (kernel_events(fd, 0) & POLLERR)
		REAL(shutdown)(fd, SHUT_RDWR);
}
