/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef CM_SUITES_H
#define CM_SUITES_H

#include "cm_helpers.h"

extern const struct test_suite addrinfo_suite, af_ib_suite, bind_suite, connect_suite,
	datagram_suite, depths_suite, devices_suite, ece_suite, endpoint_suite, events_suite,
	hotplug_suite, infiniband_suite, lifetimes_suite, migrate_suite, misuse_suite,
	multicast_suite, no_device_suite, null_suite, options_suite, own_qp_suite,
	private_data_suite, qp_suite, resolve_suite, scale_suite, services_suite, srq_suite,
	startup_suite, synchronous_suite, threads_suite, user_events_suite, verbs_suite, xrc_suite;

#endif
