// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include "common/trace.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/address.h"

enum {
	PORT_TRIES = 32
};

static int set_option(struct rdma_cm_id *id, int name, void *value, size_t size)
{
	return rdma_set_option(id, RDMA_OPTION_ID, name, value, size) ? last_error() : 0;
}

static int create_id(struct stream *stream, const union sockaddr_any *addr, struct rdma_cm_id **id)
{
	struct socket_options options = stream->sock.options;
	uint8_t tos = (uint8_t)options.tos;
	int ret = cm_thread_create_id(&stream->sock, RDMA_PS_TCP, id);

	if (ret)
		return ret;
	/* Only the IPv6 wildcard stands for both families. */
	if (addr->sa.sa_family != AF_IB &&
	    (addr->sa.sa_family == AF_INET || !sockaddr_is_wildcard(addr)))
		options.v6_only = 1;
	/* The clients on a shared port each need an id there. */
	if (options.reuse_port && stream->bound.sa.sa_family)
		options.reuse_address = 1;
	if (options.reuse_address)
		ret = set_option(*id, RDMA_OPTION_ID_REUSEADDR, &options.reuse_address,
				 sizeof(int));
	if (ret)
		return ret;
	if (options.v6_only >= 0)
		ret = set_option(*id, RDMA_OPTION_ID_AFONLY, &options.v6_only, sizeof(int));
	if (ret)
		return ret;
	return tos ? set_option(*id, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)) : 0;
}

/* The connection manager gives EADDRNOTAVAIL also for a clash in which one side is a wildcard. */
static int explain_bind_error(union sockaddr_any addr, int ret)
{
	if (ret != -EADDRNOTAVAIL || !sockaddr_port(&addr.sa))
		return ret;
	sockaddr_set_port(&addr, 0);
	return sockaddr_is_wildcard(&addr) || !host_try_bind(&addr) ? -EADDRINUSE : ret;
}

static int try_new_id(struct stream *stream, union sockaddr_any addr)
{
	int ret = create_id(stream, &addr, &stream->id);

	if (!ret && rdma_bind_addr(stream->id, &addr.sa))
		ret = explain_bind_error(addr, last_error());
	if (ret) {
		stream_release(stream);
		return ret;
	}
	stream->sock.local = sockaddr_load(rdma_get_local_addr(stream->id));
	return 0;
}

/* Soft-iWARP needs the same TCP port, which the connection manager does not check. */
static bool clashes_with_tcp(const struct stream *stream)
{
	const struct ibv_context *verbs = stream->id->verbs;

	return stream->sock.family != AF_IB &&
	       (!verbs || verbs->device->transport_type == IBV_TRANSPORT_IWARP) &&
	       host_try_bind(&stream->sock.local) == -EADDRINUSE;
}

static int bind_new_id(struct stream *stream, union sockaddr_any addr)
{
	int tries = sockaddr_port(&addr.sa) ? 1 : PORT_TRIES;
	int ret = try_new_id(stream, addr);

	while (!ret && --tries && clashes_with_tcp(stream)) {
		stream_release(stream);
		ret = try_new_id(stream, addr);
	}
	return ret;
}

int stream_bind(struct rsock *sock, const union sockaddr_any *addr)
{
	struct stream *stream = stream_of(sock);
	int ret;

	if (stream->state != STREAM_IDLE || stream->id || stream->bound.sa.sa_family)
		return refuse(stream->id, EINVAL, "the socket has an address already");
	if (addr->sa.sa_family != sock->family && sock->options.v6_only > 0)
		return refuse(NULL, EINVAL, "IPV6_V6ONLY rules out a mapped address");
	ret = sock->options.reuse_port ? shared_port_join(stream, addr)
				       : bind_new_id(stream, *addr);
	if (ret)
		stream_undo_autobind(stream);
	else
		stream->bound = sock->local;
	return ret;
}

static union sockaddr_any bound_or_wildcard(const struct stream *stream)
{
	return stream->bound.sa.sa_family ? stream->bound
					  : address_wildcard(stream->sock.family, 0);
}

int stream_autobind(struct stream *stream)
{
	return stream->id ? 0 : bind_new_id(stream, bound_or_wildcard(stream));
}

bool stream_is_dual_stack(const struct rsock *sock, const union sockaddr_any *addr)
{
	socklen_t size = sizeof(int);
	int v6_only = sock->options.v6_only;

	if (addr->sa.sa_family != AF_INET6 || !sockaddr_is_wildcard(addr))
		return false;
	if (v6_only < 0)
		getsockopt(sock->entry.fd, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, &size);
	return !v6_only;
}

/* On iWARP an IPv4 request reaches an IPv6 id with mapped addresses, which the kernel refuses. */
static int split_families(struct stream *stream)
{
	union sockaddr_any addr = address_wildcard(AF_INET, sockaddr_port(&stream->sock.local.sa));
	int yes = 1;
	int ret;

	if (!stream_is_dual_stack(&stream->sock, &stream->sock.local))
		return 0;
	ret = set_option(stream->id, RDMA_OPTION_ID_AFONLY, &yes, sizeof(yes));
	if (ret)
		return ret;
	ret = create_id(stream, &addr, &stream->ipv4_id);
	if (ret)
		return ret;
	return rdma_bind_addr(stream->ipv4_id, &addr.sa) ? last_error() : 0;
}

int stream_bind_listener(struct stream *stream)
{
	const union sockaddr_any addr = bound_or_wildcard(stream);
	int ret;

	if (stream->port)
		return 0;
	if (stream->sock.options.reuse_port) {
		stream_release(stream);
		return shared_port_join(stream, &addr);
	}
	ret = stream_autobind(stream);
	return ret ? ret : split_families(stream);
}

/* An IPv6 socket on the wildcard can connect to either family, but an id only to its own. */
static int bind_for_family(struct stream *stream, int family)
{
	const union sockaddr_any *bound = &stream->bound;
	union sockaddr_any wildcard;

	/* Drop an id that is left from an attempt on the other family. */
	if (stream->sock.local.sa.sa_family != bound->sa.sa_family)
		stream_release(stream);
	if (bound->sa.sa_family == family)
		return stream_autobind(stream);
	if (bound->sa.sa_family && !sockaddr_is_wildcard(bound))
		return refuse(stream->id, family == AF_INET ? ENETUNREACH : EAFNOSUPPORT,
			      "the socket is bound to the other family");
	stream_release(stream);
	wildcard = address_wildcard(family, sockaddr_port(&bound->sa));
	return family == AF_IB ? create_id(stream, &wildcard, &stream->id)
			       : bind_new_id(stream, wildcard);
}

int stream_bind_client(struct stream *stream, int family)
{
	int ret = stream->port ? shared_port_admit_client(stream->port) : 0;

	if (ret)
		return ret;
	ret = bind_for_family(stream, family);
	if (!ret)
		shared_port_leave(stream);
	return ret;
}

void stream_undo_autobind(struct stream *stream)
{
	if (stream->bound.sa.sa_family)
		return;
	shared_port_leave(stream);
	stream_release(stream);
	stream->sock.local = address_wildcard(stream->sock.family, 0);
}
