// SPDX-License-Identifier: BSD-2-Clause
/*
 * SO_REUSEPORT. The connection manager allows one listener for an address. So a stream with no
 * descriptor owns the ids, and hands requests to the listening members in turn. A member is locked
 * before its port.
 */
#include "rsocket/stream/stream.h"

#include <assert.h>
#include <stdlib.h>

#include "common/fork.h"
#include "common/trace.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/address.h"

/* Each member holds a reference. */
struct shared_port {
	struct stream owner;

	/* Under `lock`. */
	struct list_node node;
	union sockaddr_any addr; /* its port is 0 until the first member has been given one */
	bool is_dual_stack;

	/* Under the owner's lock. */
	struct list members; /* the next to get a request comes first */
	size_t member_count;
};

static_assert(offsetof(struct shared_port, owner) == 0, "port_of() is a cast");

static struct lock lock;
static struct list ports; /* the newest first, since an older one may have lost its members */

static void forget_in_child(void)
{
	ports = (struct list){ 0 };
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

static struct shared_port *port_of(struct rsock *sock)
{
	return (struct shared_port *)(void *)sock;
}

/* Offers the event to the next member, and releases the port's lock meanwhile. */
static bool offer(struct shared_port *port, const struct cm_event *event)
{
	struct stream *member = list_entry(list_pop(&port->members), struct stream, in_port);
	bool is_listening;

	if (!member)
		return false;
	list_append(&port->members, &member->in_port);
	entry_get(&member->sock.entry);
	rsock_unlock(&port->owner.sock);
	rsock_lock(&member->sock);
	is_listening = member->port == port && member->state == STREAM_LISTENING;
	if (is_listening)
		stream_on_listener_event(member, event);
	rsock_leave(&member->sock);
	rsock_lock(&port->owner.sock);
	return is_listening;
}

static void release_ids(struct shared_port *port)
{
	stream_release(&port->owner);
	port->owner.state = STREAM_IDLE;
}

static void on_cm_event(struct rsock *sock, const struct cm_event *event)
{
	struct shared_port *port = port_of(sock);

	if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		for (size_t left = port->member_count; left; left--)
			if (offer(port, event))
				return;
		rdma_destroy_id(event->id);
	} else if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		release_ids(port);
		for (size_t left = port->member_count; left; left--)
			offer(port, event);
	}
}

static void free_port(struct rsock *sock)
{
	struct shared_port *port = port_of(sock);

	lock_acquire(&lock);
	list_remove(&ports, &port->node);
	lock_release(&lock);
	cm_thread_put(sock);
	free(port);
}

/* Returns a reference to the port at the spare's address, which may be the spare itself. */
static struct shared_port *find_or_add(struct shared_port *spare)
{
	struct shared_port *port = NULL;

	lock_acquire(&lock);
	if (sockaddr_port(&spare->addr.sa))
		list_for_each(port, &ports, node)
			if (address_equals(&port->addr, &spare->addr) &&
			    port->is_dual_stack == spare->is_dual_stack &&
			    entry_try_get(&port->owner.sock.entry))
				break;
	if (!port)
		list_prepend(&ports, &spare->node);
	lock_release(&lock);
	return port ? port : spare;
}

static struct shared_port *get_port(const struct rsock *member, const union sockaddr_any *addr)
{
	static const struct rsock_ops ops = { .on_cm_event = on_cm_event, .free = free_port };
	struct shared_port *spare = calloc(1, sizeof(*spare));
	struct shared_port *port;

	if (!spare)
		return NULL;
	rsock_init(&spare->owner.sock, &ops, addr->sa.sa_family, SOCK_STREAM);
	spare->addr = *addr;
	spare->is_dual_stack = stream_is_dual_stack(member, addr);
	spare->owner.sock.options = member->options;
	spare->owner.sock.options.reuse_port = 0;
	if (addr->sa.sa_family == AF_INET6)
		spare->owner.sock.options.v6_only = !spare->is_dual_stack;
	/* This cannot fail, since the member keeps the channel open. */
	cm_thread_get(&spare->owner.sock);
	port = find_or_add(spare);
	if (port != spare) {
		cm_thread_put(&spare->owner.sock);
		free(spare);
	}
	return port;
}

static int try_bind(struct stream *owner, const union sockaddr_any *addr)
{
	return owner->bound.sa.sa_family ? stream_autobind(owner) : stream_bind(&owner->sock, addr);
}

/* An exclusive id comes first, so that another process cannot bind and keep both from listening. */
static int bind_owner(struct shared_port *port, const union sockaddr_any *addr)
{
	struct stream *owner = &port->owner;
	int ret = try_bind(owner, addr);

	/* Former members that have connected may be there. */
	if (ret == -EADDRINUSE && !owner->sock.options.reuse_address) {
		owner->sock.options.reuse_address = 1;
		ret = try_bind(owner, addr);
	}
	if (ret == -EADDRINUSE)
		trace_error(NULL, "SO_REUSEPORT shares a port only within a process, and among "
				  "rsockets that have the option and the same address");
	if (ret)
		return ret;
	lock_acquire(&lock);
	port->addr = owner->bound;
	lock_release(&lock);
	return 0;
}

int shared_port_join(struct stream *stream, const union sockaddr_any *addr)
{
	struct shared_port *port = get_port(&stream->sock, addr);
	int ret;

	if (!port)
		return -ENOMEM;
	rsock_lock(&port->owner.sock);
	ret = bind_owner(port, addr);
	if (ret) {
		rsock_leave(&port->owner.sock);
		return ret;
	}
	list_append(&port->members, &stream->in_port);
	port->member_count++;
	stream->port = port;
	stream->sock.local = port->owner.bound;
	rsock_unlock(&port->owner.sock);
	return 0;
}

int shared_port_listen(struct shared_port *port)
{
	int ret = 0;

	rsock_lock(&port->owner.sock);
	if (port->owner.state != STREAM_LISTENING)
		ret = stream_listen(&port->owner, 0);
	rsock_unlock(&port->owner.sock);
	return ret;
}

int shared_port_admit_client(struct shared_port *port)
{
	struct stream *owner = &port->owner;
	int ret = 0;

	rsock_lock(&owner->sock);
	owner->sock.options.reuse_address = 1;
	if (owner->state == STREAM_LISTENING)
		ret = refuse(owner->id, EADDRINUSE, "a listener's port cannot connect too");
	else if (owner->id && rdma_set_option(owner->id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR,
					      &owner->sock.options.reuse_address, sizeof(int)))
		ret = last_error();
	rsock_unlock(&owner->sock);
	return ret;
}

void shared_port_leave(struct stream *stream)
{
	struct shared_port *port = stream->port;

	if (!port)
		return;
	stream->port = NULL;
	rsock_lock(&port->owner.sock);
	list_remove(&port->members, &stream->in_port);
	if (!--port->member_count)
		release_ids(port);
	rsock_leave(&port->owner.sock);
}
