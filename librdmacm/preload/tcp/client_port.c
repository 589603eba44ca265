// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/client_port.h"

#include <string.h>

#include "preload/base/caller.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/tracking.h"
#include "preload/tcp/wire.h"

/* An administrator who sets a TTL outside this range confines traffic, or uses GTSM. */
enum {
	LOWEST_USUAL_TTL = 64,
	HIGHEST_USUAL_TTL = 128,
};

static bool is_ttl(int level, int name)
{
	return (level == IPPROTO_IP && name == IP_TTL) ||
	       (level == IPPROTO_IPV6 && name == IPV6_UNICAST_HOPS);
}

static bool is_reuse_addr(int level, int name)
{
	return level == SOL_SOCKET && name == SO_REUSEADDR;
}

static bool uses_ipv6(const struct sockaddr *peer, socklen_t size)
{
	const struct sockaddr_in6 *sin6 = (const void *)peer;

	return size >= offsetof(struct sockaddr_in6, sin6_scope_id) &&
	       peer->sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&sin6->sin6_addr);
}

void client_port_reserve(struct tcp_socket *sock, int fd, const struct sockaddr *peer,
			 socklen_t size)
{
	struct client_port *port = &sock->port;
	const bool is_ipv6 = uses_ipv6(peer, size);

	port->ttl_level = is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
	port->ttl_name = is_ipv6 ? IPV6_UNICAST_HOPS : IP_TTL;
	port->default_ttl = kernel_option(fd, port->ttl_level, port->ttl_name, 0);
	if (port->has_own_ttl || port->default_ttl < LOWEST_USUAL_TTL ||
	    port->default_ttl > HIGHEST_USUAL_TTL)
		return;
	if (sock->is_bound && port->had_reuse_addr)
		return;
	/* SO_REUSEADDR would let any user listen on the port. */
	port->has_reuse_addr = kernel_option(fd, SOL_SOCKET, SO_REUSEADDR, 0);
	if (port->has_reuse_addr)
		kernel_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 0);
	kernel_set_option(fd, port->ttl_level, port->ttl_name, MOVE_TTL);
	port->is_reserved = true;
}

void client_port_release(struct tcp_socket *sock, int fd)
{
	struct client_port *port = &sock->port;

	if (sock->role == ROLE_CLIENT && !sock->has_own_reuse_port)
		kernel_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 0);
	if (!atomic_exchange(&port->is_reserved, false))
		return;
	if (!port->has_own_ttl)
		kernel_set_option(fd, port->ttl_level, port->ttl_name, -1);
	if (port->has_reuse_addr)
		kernel_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
}

/*
 * Linux stores the TTL of the handshake's last segment in the field for multicast, which TCP has no
 * other use for. An IPv6 socket has it for IPv4 peers too.
 */
static const char *check_as_server(const struct tcp_socket *sock, int fd)
{
	const int ttl = sock->family == AF_INET6
				? kernel_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 0)
				: kernel_option(fd, IPPROTO_IP, IP_MULTICAST_TTL, 0);
	const int routers = MOVE_TTL - ttl;

	if (routers < 0 || routers > MOST_PRELOAD_ROUTERS)
		return "the client has no preload, or has not reserved its port";
	if (routers > policy_get()->routers)
		return "more routers than RDMACM_PRELOAD_ROUTERS lie between it and the client";
	return NULL;
}

const char *client_port_check(const struct tcp_socket *sock, int fd)
{
	if (sock->role == ROLE_SERVER)
		return check_as_server(sock, fd);
	if (sock->port.is_reserved)
		return NULL;
	return sock->is_bound && sock->port.had_reuse_addr
		       ? "it was bound with SO_REUSEADDR, so another user may share its port"
		       : "the program or the host has chosen its TTL";
}

bool client_port_set_option(struct tcp_socket *sock, int level, int name, const void *value,
			    socklen_t size)
{
	struct client_port *port = &sock->port;
	int is_on;

	if (!is_reuse_addr(level, name) || !value || size < sizeof(is_on))
		return false;
	memcpy(&is_on, value, sizeof(is_on));
	port->has_reuse_addr = is_on;
	port->had_reuse_addr |= is_on != 0;
	return port->is_reserved;
}

void client_port_note_option(struct tcp_socket *sock, int level, int name)
{
	struct client_port *port = &sock->port;

	port->has_own_ttl |=
		is_ttl(level, name) && (!port->is_reserved || level == port->ttl_level);
}

void client_port_close(const struct tcp_socket *sock, int fd)
{
	if (sock->port.is_reserved && sock->port.has_reuse_addr && !process_is_sandboxed &&
	    !shared_was_forked(&sock->shared))
		kernel_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
}

bool client_port_get_option(const struct tcp_socket *sock, int level, int name, int *value)
{
	const struct client_port *port = &sock->port;

	if (!port->is_reserved)
		return false;
	if (is_reuse_addr(level, name))
		*value = port->has_reuse_addr;
	else if (level == port->ttl_level && name == port->ttl_name && !port->has_own_ttl)
		*value = port->default_ttl;
	else
		return false;
	return true;
}

static bool would_share_port(int client_fd, __be16 port)
{
	struct tcp_socket *client = tcp_socket_get(client_fd);
	union sockaddr_any name = sockaddr_load(NULL);
	socklen_t size = sizeof(name);
	bool would_share;

	if (!client)
		return false;
	would_share = client->port.is_reserved && client->port.has_reuse_addr &&
		      !REAL(getsockname)(client_fd, &name.sa, &size) &&
		      sockaddr_port(&name.sa) == port;
	object_put(&client->object);
	return would_share;
}

/* A client has SO_REUSEPORT, which shares its port with the same user alone. */
bool client_port_share(int fd, const struct sockaddr *addr)
{
	if (!kernel_option(fd, SOL_SOCKET, SO_REUSEADDR, 0))
		return false;
	for (int other = 0; other < object_map.end; other++) {
		if (would_share_port(other, sockaddr_port(addr))) {
			kernel_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
			return true;
		}
	}
	return false;
}
