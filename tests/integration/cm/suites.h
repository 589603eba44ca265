/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef CM_SUITES_H
#define CM_SUITES_H

#include "support.h"

extern const struct test_suite addrinfo_suite, af_ib_suite, bind_suite, connect_suite,
	datagram_suite, depths_suite, devices_suite, ece_suite, endpoint_suite, events_suite,
	hotplug_suite, infiniband_suite, lifetimes_suite, migrate_suite, misuse_suite,
	multicast_suite, no_device_suite, null_suite, options_suite, own_qp_suite,
	private_data_suite, qp_suite, resolve_suite, scale_suite, srq_suite, startup_suite,
	synchronous_suite, threads_suite, user_events_suite, verbs_suite;

/* The reasons that the InfiniBand connection protocol gives for a refusal. */
enum {
	REJECT_NO_LISTENER = 8,
	REJECT_BY_CONSUMER = 28,
	REJECT_ECE = 35,
	DATAGRAM_NO_LISTENER = 1,
	DATAGRAM_REJECTED = 2,
};

/* A documentation address to which the guest has no route. */
#define UNROUTED_ADDRESS "203.0.113.1"

/* A primary, reversible path for management and data: the only kind that the kernel takes. */
#define USABLE_PATH_FLAGS 0x2b

/* The qkey of the broadcast groups on the InfiniBand fabric. */
#define IPOIB_QKEY 0x0b1b

/* Every datagram is received behind room for a global route header. */
#define GRH_SIZE sizeof(struct ibv_grh)

/* Adds a test that runs once for each IP family, which it reads from FAMILY. */
#define add_for_each_family(tests, test) tcase_add_loop_test(tests, test, 0, 2)
/* The same, and on InfiniBand once more for AF_IB. */
#define add_for_ip_and_gid(tests, test) \
	tcase_add_loop_test(tests, test, 0, fabric_has(FABRIC_INFINIBAND) ? 3 : 2)
#define FAMILY (((const int[]){ AF_INET, AF_INET6, AF_IB })[_i])

#endif
