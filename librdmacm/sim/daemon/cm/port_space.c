// SPDX-License-Identifier: BSD-2-Clause
/* The port spaces: who owns which port, and who may share one. */
#include "sim/daemon/cm/internal.h"

enum {
	PORT_COUNT = 1 << 16,
	FIRST_UNPRIVILEGED = 1024,
	/* Linux's default range. */
	FIRST_EPHEMERAL = 32768,
	EPHEMERAL_COUNT = 60999 - FIRST_EPHEMERAL + 1,
};

/* An AF_IB address takes the first space that matches. RDMA_PS_IPOIB is for IP addresses only. */
static const uint16_t space_numbers[] = { RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IPOIB };

static struct space {
	struct list owners[PORT_COUNT];
	uint16_t last_chosen;
} spaces[ARRAY_SIZE(space_numbers)];

static struct space *find_space(uint64_t number)
{
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		if (space_numbers[i] == number)
			return &spaces[i];
	return NULL;
}

const struct list *port_space_owners(uint64_t service)
{
	const struct space *space = find_space(service >> 16);

	return space ? &space->owners[(uint16_t)service] : NULL;
}

static uint16_t port_of(const union sockaddr_any *addr)
{
	if (addr->sa.sa_family == AF_IB)
		return (uint16_t)be64toh(addr->ib.sib_sid & addr->ib.sib_sid_mask);
	return be16toh(sockaddr_port(&addr->sa));
}

/* The port space of the id's source, or 0 if its service ID matches none that the id may use. */
static uint16_t space_number_of(const struct cm_id *id)
{
	const uint64_t mask = be64toh(id->src.ib.sib_sid_mask) >> 16;
	const uint64_t wanted = be64toh(id->src.ib.sib_sid) >> 16;

	if (!id_is_native(id))
		return id->port_space;
	for (size_t i = 0; space_numbers[i] != RDMA_PS_IPOIB; i++)
		if ((id->port_space == RDMA_PS_IB || id->port_space == space_numbers[i]) &&
		    !((wanted ^ space_numbers[i]) & mask))
			return space_numbers[i];
	return 0;
}

static bool is_same_address(const union sockaddr_any *a, const union sockaddr_any *b)
{
	return sockaddr_same_host(a, b) &&
	       (!sockaddr_is_link_local(a) || a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

static bool are_distinct(const union sockaddr_any *a, const union sockaddr_any *b)
{
	return sockaddr_is_specific(a) && sockaddr_is_specific(b) && !is_same_address(a, b);
}

static int check_sharing(const struct cm_id *id, const struct list *owners, bool offers_to_share)
{
	const struct cm_id *other;

	list_for_each(other, owners, among_owners) {
		if (other == id || other->host != id->host ||
		    (offers_to_share && other->options.reuses_address) ||
		    are_distinct(&id->src, &other->src) ||
		    (id->options.one_family && other->options.one_family &&
		     id->src.sa.sa_family != other->src.sa.sa_family))
			continue;
		if (sockaddr_is_specific(&id->src) && sockaddr_is_specific(&other->src))
			return deny(EADDRINUSE, "another id is bound to %s",
				    sockaddr_format(&other->src.sa).text);
		return deny(EADDRNOTAVAIL,
			    "another id is bound to %s, and a wildcard or loopback address shares "
			    "its port with none",
			    sockaddr_format(&other->src.sa).text);
	}
	return 0;
}

int port_space_check_exclusive(const struct cm_id *id)
{
	return check_sharing(id, id->port_owners, false);
}

/* An ephemeral port can serve several ids, if their connections can be told apart. */
static bool stays_unique(const struct cm_id *id, const struct list *owners)
{
	const uint16_t peers_port = port_of(&id->dst);
	const struct cm_id *other;

	list_for_each(other, owners, among_owners) {
		if (other->host == id->host &&
		    (!peers_port || !port_of(&other->dst) || peers_port == port_of(&other->dst)) &&
		    !are_distinct(&id->src, &other->src) && !are_distinct(&id->dst, &other->dst))
			return false;
	}
	return true;
}

/* Continues from the last port chosen, so that the search stays short as the range fills up. */
static int choose_port(const struct cm_id *id, struct space *space, uint16_t *port)
{
	const uint32_t start = space->last_chosen ? space->last_chosen + 1U - FIRST_EPHEMERAL
						  : (uint32_t)(id_random() % EPHEMERAL_COUNT);

	for (uint32_t i = 0; i < EPHEMERAL_COUNT; i++) {
		*port = (uint16_t)(FIRST_EPHEMERAL + (start + i) % EPHEMERAL_COUNT);
		if (stays_unique(id, &space->owners[*port])) {
			space->last_chosen = *port;
			return 0;
		}
	}
	return deny(EADDRNOTAVAIL, "all %d ephemeral ports are taken", EPHEMERAL_COUNT);
}

int port_space_take(struct cm_id *id, bool may_bind_low_ports)
{
	const uint16_t number = space_number_of(id);
	struct space *space = find_space(number);
	uint16_t port = port_of(&id->src);
	int ret;

	if (!space)
		return deny(EPROTONOSUPPORT, "the service ID is not in the id's port space");
	if (port && port < FIRST_UNPRIVILEGED && !may_bind_low_ports)
		return deny(EACCES, "a port below %d needs CAP_NET_BIND_SERVICE",
			    FIRST_UNPRIVILEGED);
	ret = port ? check_sharing(id, &space->owners[port], id->options.reuses_address)
		   : choose_port(id, space, &port);
	if (ret)
		return ret;

	if (id_is_native(id))
		sockaddr_ib_set_service(&id->src.ib, number, htobe16(port));
	else
		sockaddr_set_port(&id->src, htobe16(port));
	id->port_owners = &space->owners[port];
	list_prepend(id->port_owners, &id->among_owners);
	return 0;
}

void port_space_release(struct cm_id *id)
{
	if (id->port_owners)
		list_remove(id->port_owners, &id->among_owners);
	id->port_owners = NULL;
}
