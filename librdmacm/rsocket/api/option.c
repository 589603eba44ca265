// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/api/call.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <rdma/rsocket.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cm/api/private.h"
#include "common/clock.h"
#include "common/compat.h"
#include "common/macros.h"
#include "common/trace.h"
#include "common/verbs.h"
#include "rsocket/stream/stream.h"

enum {
	MAX_ROUTE_PATHS = 16,
	MAX_SAVED_SIZE = 256,
	/* For TCP_MAXSEG on iWARP, which has no path record. */
	USUAL_MTU = 2048,
};

/* One number for a level and a name, to switch on. */
#define OPTION(level, name) ((int64_t)(level) * (INT64_C(1) << 32) + (uint32_t)(name))

static struct stream *as_stream(struct rsock *sock)
{
	return sock->type == SOCK_STREAM ? stream_of(sock) : NULL;
}

static uint32_t *find_size(struct sizes *sizes, int name)
{
	switch (name) {
	case RDMA_SQSIZE:
		return &sizes->send_queue;
	case RDMA_RQSIZE:
		return &sizes->receive_queue;
	case RDMA_INLINE:
		return &sizes->inline_data;
	case RDMA_IOMAPSIZE:
		return &sizes->iomaps;
	default:
		return NULL;
	}
}

static int set_route(struct stream *stream, const void *paths, socklen_t size)
{
	struct ibv_path_data *copy;

	if (!size || size % sizeof(*copy) || size > MAX_ROUTE_PATHS * sizeof(*copy))
		return refuse(NULL, EINVAL, "a route is 1 to %d struct ibv_path_data",
			      MAX_ROUTE_PATHS);
	copy = memory_duplicate(paths, size);
	if (!copy)
		return -ENOMEM;
	free(stream->route);
	stream->route = copy;
	stream->route_size = size;
	return 0;
}

static int set_rdma_option(struct rsock *sock, int name, const void *value, socklen_t size)
{
	uint32_t *field = find_size(&sock->sizes, name);

	if (!field && (name != RDMA_ROUTE || !as_stream(sock)))
		return -ENOPROTOOPT;
	if (sock->sizes_fixed)
		return refuse(NULL, EINVAL, "SOL_RDMA options must be set before a socket is used");
	if (!value)
		return -EFAULT;
	if (!field)
		return set_route(stream_of(sock), value, size);
	if (size < sizeof(*field))
		return -EINVAL;
	memcpy(field, value, sizeof(*field));
	sizes_clamp(&sock->sizes);
	return 0;
}

static void read_back(const struct rsock *sock, int level, int name, void *value, socklen_t size)
{
	getsockopt(sock->entry.fd, level, name, value, &size);
}

static int read_int(const struct rsock *sock, int level, int name)
{
	int value = 0;

	read_back(sock, level, name, &value, sizeof(value));
	return value;
}

/* Both forms of a time-out start with the seconds. */
static bool is_negative(int name, const void *value)
{
	int64_t wide;
	long narrow;

	if (name == SO_RCVTIMEO_NEW || name == SO_SNDTIMEO_NEW)
		return *(int64_t *)memcpy(&wide, value, sizeof(wide)) < 0;
	return *(long *)memcpy(&narrow, value, sizeof(narrow)) < 0;
}

/* A negative time-out reads back as none, but means that calls do not wait. */
static int64_t read_timeout(const struct rsock *sock, int name, bool negative)
{
	struct timeval time = { 0 };

	if (negative)
		return 0;
	read_back(sock, SOL_SOCKET, name, &time, sizeof(time));
	if (!time.tv_sec && !time.tv_usec)
		return NEVER;
	return clock_ns_of(time.tv_sec, time.tv_usec * NS_PER_US);
}

/* Doubles the size as the kernel does, but ignores its limit. Existing rings keep their size. */
static void set_buffer(struct rsock *sock, uint32_t *buffer, bool *is_own, const void *value)
{
	uint32_t wanted;

	if (sock->sizes_fixed)
		return;
	memcpy(&wanted, value, sizeof(wanted));
	/* The kernel reads a negative size as the largest, which here would pin a gigabyte. */
	if (wanted > INT_MAX)
		return;
	*buffer = 2 * wanted;
	*is_own = true;
	sizes_clamp(&sock->sizes);
}

static void read_keepalive(struct rsock *sock)
{
	struct socket_options *options = &sock->options;
	const int idle_s = read_int(sock, IPPROTO_TCP, TCP_KEEPIDLE);

	options->keepalive = read_int(sock, SOL_SOCKET, SO_KEEPALIVE);
	options->keepalive_idle = MAX(idle_s, 1) * NS_PER_S;
	if (sock->ops->on_option)
		sock->ops->on_option(sock);
}

/* Copies an option that the kernel socket has accepted, if rsockets act on it. */
static void cache_option(struct rsock *sock, int level, int name, const void *value)
{
	struct socket_options *options = &sock->options;

	switch (OPTION(level, name)) {
	case OPTION(SOL_SOCKET, SO_RCVBUF):
	case OPTION(SOL_SOCKET, SO_RCVBUFFORCE):
		set_buffer(sock, &sock->sizes.receive_buffer, &sock->sizes.has_own_receive_buffer,
			   value);
		break;
	case OPTION(SOL_SOCKET, SO_SNDBUF):
	case OPTION(SOL_SOCKET, SO_SNDBUFFORCE):
		set_buffer(sock, &sock->sizes.send_buffer, &sock->sizes.has_own_send_buffer, value);
		break;
	case OPTION(SOL_SOCKET, SO_RCVTIMEO_OLD):
	case OPTION(SOL_SOCKET, SO_RCVTIMEO_NEW):
		options->receive_timeout =
			read_timeout(sock, SO_RCVTIMEO, is_negative(name, value));
		break;
	case OPTION(SOL_SOCKET, SO_SNDTIMEO_OLD):
	case OPTION(SOL_SOCKET, SO_SNDTIMEO_NEW):
		options->send_timeout = read_timeout(sock, SO_SNDTIMEO, is_negative(name, value));
		break;
	case OPTION(SOL_SOCKET, SO_LINGER):
		read_back(sock, level, name, &options->linger, sizeof(options->linger));
		break;
	case OPTION(SOL_SOCKET, SO_RCVLOWAT):
		options->receive_low_water = read_int(sock, level, name);
		break;
	case OPTION(SOL_SOCKET, SO_REUSEADDR):
		options->reuse_address = read_int(sock, level, name);
		break;
	case OPTION(SOL_SOCKET, SO_REUSEPORT):
		options->reuse_port = read_int(sock, level, name);
		break;
	case OPTION(IPPROTO_TCP, TCP_USER_TIMEOUT):
		options->user_timeout = read_int(sock, level, name) * NS_PER_MS;
		break;
	case OPTION(IPPROTO_IPV6, IPV6_V6ONLY):
		options->v6_only = read_int(sock, level, name);
		break;
	case OPTION(IPPROTO_IP, IP_TOS):
	case OPTION(IPPROTO_IPV6, IPV6_TCLASS):
		options->tos = read_int(sock, level, name);
		break;
	case OPTION(SOL_SOCKET, SO_KEEPALIVE):
	case OPTION(IPPROTO_TCP, TCP_KEEPIDLE):
		read_keepalive(sock);
		break;
	default:
		break;
	}
}

static void save(struct rsock *sock, struct saved_option *option)
{
	struct saved_option *old;

	list_for_each(old, &sock->saved_options, node)
		if (old->level == option->level && old->name == option->name)
			break;
	if (old)
		list_remove(&sock->saved_options, &old->node);
	list_append(&sock->saved_options, &option->node);
	free(old);
}

static int check_ordinary_option(struct rsock *sock, int level, int name)
{
	const struct stream *stream = as_stream(sock);

	/* Corking and segmenting would separate a datagram from its header. */
	if (level == IPPROTO_UDP || OPTION(level, name) == OPTION(SOL_SOCKET, SO_PEEK_OFF))
		return -ENOPROTOOPT;
	if (stream && (stream->id || stream->port) &&
	    OPTION(level, name) == OPTION(IPPROTO_IPV6, IPV6_V6ONLY) && sock->family == AF_INET6)
		return refuse(stream->id, EINVAL, "IPV6_V6ONLY must be set before rbind");
	return 0;
}

int option_set(struct rsock *sock, int level, int name, const void *value, socklen_t size)
{
	struct saved_option *option = NULL;
	int ret;

	if (level == SOL_RDMA)
		return set_rdma_option(sock, name, value, size);
	ret = check_ordinary_option(sock, level, name);
	if (ret)
		return ret;
	if (as_stream(sock) && !sock->sizes_fixed && value && size <= MAX_SAVED_SIZE) {
		option = malloc(sizeof(*option) + size);
		if (!option)
			return -ENOMEM;
		*option = (struct saved_option){ .level = level, .name = name, .size = size };
	}
	if (setsockopt(sock->entry.fd, level, name, value, size)) {
		ret = last_error();
		free(option);
		return ret;
	}
	if (option) {
		memcpy(option->value, value, size);
		save(sock, option);
	}
	if (value)
		cache_option(sock, level, name, value);
	return 0;
}

void options_pass_on(const struct rsock *listener, int fd)
{
	const struct saved_option *option;

	list_for_each(option, &listener->saved_options, node)
		setsockopt(fd, option->level, option->name, option->value, option->size);
}

static int copy_value(const void *answer, size_t full, void *value, socklen_t *size)
{
	*size = (socklen_t)MIN(*size, full);
	if (answer && *size)
		memcpy(value, answer, *size);
	return 0;
}

static int copy_number(uint32_t number, void *value, socklen_t *size)
{
	return copy_value(&number, sizeof(number), value, size);
}

/* NULL unless the stream is connected over InfiniBand or RoCE. */
static const struct ibv_sa_path_rec *path_of(const struct stream *stream)
{
	if (stream->state != STREAM_CONNECTED || !stream->id || !stream->id->route.num_paths)
		return NULL;
	return stream->id->route.path_rec;
}

static uint32_t mtu_of(const struct stream *stream)
{
	return path_of(stream) ? mtu_bytes(path_of(stream)->mtu) : USUAL_MTU;
}

static int get_route(const struct stream *stream, void *value, socklen_t *size)
{
	struct ibv_path_data path;

	if (*size < MAX(stream->route_size, sizeof(path)))
		return -EINVAL;
	if (stream->route || !path_of(stream))
		return copy_value(stream->route, stream->route_size, value, size);
	path = cm_export_path(stream->id);
	return copy_value(&path, sizeof(path), value, size);
}

static int get_rdma_option(struct rsock *sock, int name, void *value, socklen_t *size)
{
	const uint32_t *field = find_size(&sock->sizes, name);

	if (field)
		return copy_number(*field, value, size);
	if (name == RDMA_ROUTE && as_stream(sock))
		return get_route(stream_of(sock), value, size);
	return -ENOPROTOOPT;
}

static uint8_t tcp_state_of(const struct stream *stream)
{
	if (stream->state == STREAM_LISTENING)
		return TCP_LISTEN;
	if (stream->state == STREAM_CONNECTING)
		return TCP_SYN_SENT;
	if (stream->state != STREAM_CONNECTED || stream_is_over(stream))
		return TCP_CLOSE;
	if (stream->flow.finished)
		return TCP_CLOSE_WAIT;
	return stream->write_shut ? TCP_FIN_WAIT2 : TCP_ESTABLISHED;
}

static int get_from_kernel(struct rsock *sock, int level, int name, void *value, socklen_t *size)
{
	if (getsockopt(sock->entry.fd, level, name, value, size))
		return last_error();
	/* tcpi_state is the first byte of struct tcp_info. */
	if (OPTION(level, name) == OPTION(IPPROTO_TCP, TCP_INFO) && as_stream(sock) && *size) {
		sock->ops->progress(sock);
		*(uint8_t *)value = tcp_state_of(stream_of(sock));
	}
	return 0;
}

int option_get(struct rsock *sock, int level, int name, void *value, socklen_t *size)
{
	const struct stream *stream = as_stream(sock);

	if (!size || (*size && !value))
		return -EFAULT;
	if (*size > INT_MAX)
		return -EINVAL;
	if (level == SOL_RDMA)
		return get_rdma_option(sock, name, value, size);

	switch (OPTION(level, name)) {
	case OPTION(SOL_SOCKET, SO_ERROR):
		sock->ops->progress(sock);
		return copy_number((uint32_t)-rsock_take_error(sock), value, size);
	case OPTION(SOL_SOCKET, SO_DOMAIN):
		return copy_number((uint32_t)sock->family, value, size);
	case OPTION(SOL_SOCKET, SO_ACCEPTCONN):
		return copy_number(stream && stream->state == STREAM_LISTENING, value, size);
	case OPTION(SOL_SOCKET, SO_RCVBUF):
		return copy_number(sock->sizes.receive_buffer, value, size);
	case OPTION(SOL_SOCKET, SO_SNDBUF):
		return copy_number(sock->sizes.send_buffer, value, size);
	case OPTION(IPPROTO_TCP, TCP_MAXSEG):
		if (stream && stream->state == STREAM_CONNECTED)
			return copy_number(mtu_of(stream), value, size);
		break;
	default:
		break;
	}
	return get_from_kernel(sock, level, name, value, size);
}
