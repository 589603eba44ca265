// SPDX-License-Identifier: BSD-2-Clause
#include "common/api.h"

#include <string.h>

#include "common/macros.h"

struct advice {
	const char *call; /* the start of the call's name; "" for any call */
	int error;
	const char *text; /* the usual cause, and the remedy */
};

/* The first match counts. */
static const struct advice advice[] = {
	{ "rdma_bind_addr", ENODEV,
	  "no RDMA device has that address; bind to an RDMA interface's, or to the wildcard" },
	{ "rdma_bind_addr", EADDRNOTAVAIL,
	  "the address is not this host's, or the port is taken; check both" },
	{ "rdma_bind_addr", EACCES,
	  "ports below 1024 need CAP_NET_BIND_SERVICE; choose a higher one" },
	{ "rdma_resolve_addr", ENODEV,
	  "no RDMA device leads to that address; run rdma_doctor with it" },
	{ "rdma_resolve_route", ENODEV,
	  "the port has no network interface for this route; run rdma_doctor with the address" },
	{ "rdma_resolve_route", EAGAIN,
	  "the port knows no subnet manager; start one, and check the cable" },
	{ "rdma_connect", EPERM,
	  "no datagram service is on that port; start it, or check the port" },
	{ "rdma_connect", ENOENT, "the datagram service refused; see its log" },
	{ "rdma_leave_multicast", EADDRNOTAVAIL,
	  "the id is not in that group; pass the very address that was joined" },
	{ "rdma_query_addrinfo", ENOENT,
	  "there is no result to collect; wait for RDMA_CM_EVENT_ADDRINFO_RESOLVED" },
	{ "rdma_resolve_addrinfo", ENOENT,
	  "the name or the service is unknown; check its spelling" },
	{ "rdma_getaddrinfo", ENOENT,
	  "no subnet administrator knows that service; register it, or check its name" },
	{ "rdma_resolve_addrinfo", EBUSY,
	  "a lookup is under way or uncollected; call rdma_query_addrinfo first" },
	{ "rdma_set_option", ENOSYS,
	  "the kernel does not know that option; check the level and the name" },
	{ "rdma_create_qp", EINVAL,
	  "the id is not ready for a QP, its peer has given up, or the device cannot grant these "
	  "attributes; compare them with ibv_devinfo -v" },
	{ "", EINVAL,
	  "an argument is wrong, or the id is in the wrong state; check the order of the calls" },
	{ "", ENODEV, "there is no usable RDMA device, or it was removed; run rdma_doctor" },
	{ "", ENOENT,
	  "a device node is missing, or the kernel no longer knows the id; run rdma_doctor" },
	{ "", ENXIO, "the id's device was removed; destroy the id and start again" },
	{ "", EACCES,
	  "a device node is not accessible, or was opened before a fork or a change of user; run "
	  "rdma_doctor, or open a new channel" },
	{ "", EPERM,
	  "the system forbids it; run rdma_doctor, and check the container's device rules" },
	{ "", EMFILE, "the process is out of descriptors; raise ulimit -n" },
	{ "", ENFILE, "the system is out of descriptors; raise fs.file-max" },
	{ "", ENOMEM,
	  "memory, locked memory or the device's resources ran out; raise ulimit -l, or use "
	  "smaller queues" },
	{ "", EADDRINUSE, "another id has that port; choose another, or end its owner" },
	{ "", EADDRNOTAVAIL, "no suitable local address or free port is left; run rdma_doctor" },
	{ "", ENETUNREACH, "no IP route leads there; check ip route" },
	{ "", EHOSTUNREACH, "the peer does not answer; check that it is up and on this network" },
	{ "", ENETDOWN, "the port is down; check the cable, the interface and the subnet manager" },
	{ "", ECONNREFUSED, "the peer rejected the request; check that it listens on that port" },
	{ "", ECONNRESET, "the peer closed the connection; see its log" },
	{ "", ETIMEDOUT,
	  "no answer came in time; check that the peer is running, or allow more time" },
	{ "", EINTR, "a signal arrived; call again to go on waiting" },
	{ "", EAGAIN, "nothing is ready yet; call again when the channel is readable" },
	{ "", ECANCELED, "another thread destroyed the id; do not use it again" },
	{ "", EISCONN, "the connection is established already; nothing needs doing" },
	{ "", EBUSY, "the object is still in use; destroy what uses it first" },
	{ "", ENOSYS, "this transport lacks the feature; use InfiniBand or RoCE" },
	{ "", EOPNOTSUPP, "the kernel or the device lacks the feature; do without it, or upgrade" },
	{ "", EPROTONOSUPPORT,
	  "the port space, the service ID and the transport do not fit together; check all three" },
};

static const char *advice_for(const char *call, int error)
{
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		if (advice[i].error == error &&
		    !strncmp(call, advice[i].call, strlen(advice[i].call)))
			return advice[i].text;
	return "RDMACM_LOG=debug shows the step that failed";
}

void api_trace(const char *call, const void *id, const char *detail, int ret)
{
	/* EAGAIN and EINTR are routine: the caller asked not to wait, or can go on waiting. */
	const bool routine = !ret || ret == -EINTR ||
			     (ret == -EAGAIN && strcmp(call, "rdma_resolve_route") != 0);

	trace(routine ? TRACE_INFO : TRACE_ERROR, id, "%s%s: %s%s%s", call, detail,
	      trace_result(ret), ret ? ": " : "", ret ? advice_for(call, -ret) : "");
}
