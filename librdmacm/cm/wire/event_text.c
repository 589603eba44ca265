// SPDX-License-Identifier: BSD-2-Clause
#include "cm/wire/wire.h"

#include <limits.h>

#include "common/api.h"
#include "common/macros.h"

#define NAME(event) [RDMA_CM_EVENT_##event] = "RDMA_CM_EVENT_" #event

static const char *const names[] = {
	NAME(ADDR_RESOLVED),	 NAME(ADDR_ERROR),	 NAME(ROUTE_RESOLVED), NAME(ROUTE_ERROR),
	NAME(CONNECT_REQUEST),	 NAME(CONNECT_RESPONSE), NAME(CONNECT_ERROR),  NAME(UNREACHABLE),
	NAME(REJECTED),		 NAME(ESTABLISHED),	 NAME(DISCONNECTED),   NAME(DEVICE_REMOVAL),
	NAME(MULTICAST_JOIN),	 NAME(MULTICAST_ERROR),	 NAME(ADDR_CHANGE),    NAME(TIMEWAIT_EXIT),
	NAME(ADDRINFO_RESOLVED), NAME(ADDRINFO_ERROR),	 NAME(USER),
};

API const char *rdma_event_str(enum rdma_cm_event_type event)
{
	return (unsigned int)event < ARRAY_SIZE(names) ? names[event] : "UNKNOWN EVENT";
}

enum {
	ANY = INT_MIN
};

/* The first match counts. Positive statuses are InfiniBand's reject reasons and lookup results. */
static const struct meaning {
	int type;
	int status;
	const char *cause;
	const char *remedy;
} meanings[] = {
	{ RDMA_CM_EVENT_ADDR_RESOLVED, 0, "the address is resolved", NULL },
	{ RDMA_CM_EVENT_ROUTE_RESOLVED, 0, "the route is resolved", NULL },
	{ RDMA_CM_EVENT_CONNECT_REQUEST, 0, "a peer asks to connect", NULL },
	{ RDMA_CM_EVENT_CONNECT_RESPONSE, 0, "the peer has accepted", NULL },
	{ RDMA_CM_EVENT_ESTABLISHED, 0, "established", NULL },
	{ RDMA_CM_EVENT_DISCONNECTED, 0, "disconnected", NULL },
	{ RDMA_CM_EVENT_MULTICAST_JOIN, 0, "the group is joined", NULL },
	{ RDMA_CM_EVENT_TIMEWAIT_EXIT, 0, "the QP can be used again", NULL },
	{ RDMA_CM_EVENT_ADDRINFO_RESOLVED, 0, "the name is resolved", NULL },
	{ RDMA_CM_EVENT_USER, ANY, "the program's own event", NULL },
	{ RDMA_CM_EVENT_DEVICE_REMOVAL, ANY, "the device is being removed",
	  "destroy the id and its verbs objects" },
	{ RDMA_CM_EVENT_ADDR_CHANGE, ANY, "the address has moved to another port",
	  "connect again" },
	{ RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT, "disconnected: the peer did not answer",
	  "check that the peer and the link are up" },
	{ RDMA_CM_EVENT_ADDR_ERROR, -ENODEV, "no address: no RDMA device is on the route to it",
	  "run rdma_doctor with the address" },
	{ RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT,
	  "no address: the peer does not answer ARP or neighbour discovery",
	  "check that it is up and on this network" },
	{ RDMA_CM_EVENT_ADDR_ERROR, -EINVAL,
	  "no address: the service's qkey is not the expected one, or the port space does not suit "
	  "the device",
	  "compare the qkeys and the port spaces" },
	{ RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT,
	  "no route: the subnet administrator does not answer",
	  "check that a subnet manager runs" },
	{ RDMA_CM_EVENT_ROUTE_ERROR, -EAGAIN, "no route: the port knows no subnet manager",
	  "start one, and check the cable" },
	{ RDMA_CM_EVENT_ROUTE_ERROR, -EINVAL,
	  "no route: the subnet administrator knows no such path",
	  "check that the peer's port is up and in this partition" },
	{ RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT, "unreachable: the peer did not answer",
	  "check that it is running, and that RDMA traffic reaches it" },
	{ RDMA_CM_EVENT_UNREACHABLE, 1, "unreachable: no datagram service is on that port",
	  "start it, or check the port" },
	{ RDMA_CM_EVENT_UNREACHABLE, 2, "unreachable: the datagram service refused",
	  "see the peer's log" },
	{ RDMA_CM_EVENT_UNREACHABLE, 3, "unreachable: the datagram service has no QP",
	  "see the peer's log" },
	{ RDMA_CM_EVENT_REJECTED, -ECONNREFUSED,
	  "rejected: nobody listens on that port, or the listener refused",
	  "start the server, or see its log" },
	{ RDMA_CM_EVENT_REJECTED, -ECONNRESET,
	  "rejected: the peer refused, or closed the connection", "see the peer's log" },
	{ RDMA_CM_EVENT_REJECTED, 1, "rejected: the peer has no QP left", "see the peer's log" },
	{ RDMA_CM_EVENT_REJECTED, 3, "rejected: the peer is out of resources",
	  "see the peer's log" },
	{ RDMA_CM_EVENT_REJECTED, 4, "rejected: the peer gave up waiting, or went away",
	  "answer sooner, or connect again" },
	{ RDMA_CM_EVENT_REJECTED, 6, "rejected: the peer no longer knows this connection",
	  "connect again" },
	{ RDMA_CM_EVENT_REJECTED, 8, "rejected: nobody listens on that port",
	  "start the server, or check the address and the port" },
	{ RDMA_CM_EVENT_REJECTED, 9, "rejected: the peer wants another QP type",
	  "use the same on both sides" },
	{ RDMA_CM_EVENT_REJECTED, 10, "rejected: the peer still has an old connection to this QP",
	  "connect again with a new QP" },
	{ RDMA_CM_EVENT_REJECTED, 12, "rejected: the peer does not have the GID that was asked for",
	  "resolve the address again" },
	{ RDMA_CM_EVENT_REJECTED, 13, "rejected: the peer does not have the LID that was asked for",
	  "resolve the route again" },
	{ RDMA_CM_EVENT_REJECTED, 26, "rejected: the peer cannot use the path's MTU",
	  "give both ports the same MTU" },
	{ RDMA_CM_EVENT_REJECTED, 27, "rejected: the peer cannot serve that many reads",
	  "lower initiator_depth" },
	{ RDMA_CM_EVENT_REJECTED, 28,
	  "rejected: the peer refused, or no listener there matches the address",
	  "see the peer's log, and the address that it is bound to" },
	{ RDMA_CM_EVENT_REJECTED, 35, "rejected: the peer does not support the ECE options",
	  "connect without them" },
	{ RDMA_CM_EVENT_REJECTED, ANY, "rejected by the peer", "see the peer's log" },
	{ RDMA_CM_EVENT_CONNECT_ERROR, -ECONNRESET,
	  "the peer closed the connection while it was being set up", "see the peer's log" },
	{ RDMA_CM_EVENT_MULTICAST_ERROR, -ENETRESET,
	  "the membership was lost in a change of the subnet",
	  "leave the group and join it again" },
	{ RDMA_CM_EVENT_MULTICAST_ERROR, -ETIMEDOUT,
	  "no membership: the subnet administrator does not answer",
	  "check that a subnet manager runs" },
	{ RDMA_CM_EVENT_MULTICAST_ERROR, -EINVAL,
	  "no membership: the group cannot be joined as asked",
	  "check the group's address, partition and MTU" },
	{ RDMA_CM_EVENT_ADDRINFO_ERROR, -ENOENT, "the name or the service is unknown",
	  "check its spelling" },
	{ RDMA_CM_EVENT_ADDRINFO_ERROR, -EAGAIN, "the name server does not answer",
	  "try again later" },
	{ ANY, -EMFILE, "the process is out of descriptors", "raise ulimit -n" },
	{ ANY, -ENFILE, "the system is out of descriptors", "raise fs.file-max" },
	{ ANY, -ENOMEM, "memory, locked memory or the device's resources ran out",
	  "free some, or raise ulimit -l" },
	{ ANY, -ENODEV, "the device is missing or unusable", "run rdma_doctor" },
	{ ANY, -ENXIO, "the device was removed", "destroy the id and start again" },
	{ ANY, -EACCES, "the device's node is not accessible", "run rdma_doctor" },
};

static struct meaning meaning_of(enum rdma_cm_event_type type, int status)
{
	const bool is_errno = status < 0 && status != INT_MIN;

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if ((meanings[i].type == (int)type || meanings[i].type == ANY) &&
		    (meanings[i].status == status || meanings[i].status == ANY))
			return meanings[i];
	return (struct meaning){ .cause = is_errno ? trace_result(status) : "unknown status",
				 .remedy = "run rdma_doctor with the peer's address" };
}

const char *event_remedy(enum rdma_cm_event_type type, int status)
{
	return meaning_of(type, status).remedy;
}

API const char *rdma_event_status_str(enum rdma_cm_event_type event, int status)
{
	return meaning_of(event, status).cause;
}
