// SPDX-License-Identifier: BSD-2-Clause
/* Tests of the connection manager through its public interface, on the guest's kernel. */
#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&no_device_suite,    &startup_suite,	 &hotplug_suite,     &devices_suite,
		&events_suite,	     &bind_suite,	 &resolve_suite,     &connect_suite,
		&private_data_suite, &depths_suite,	 &synchronous_suite, &lifetimes_suite,
		&migrate_suite,	     &options_suite,	 &qp_suite,	     &srq_suite,
		&own_qp_suite,	     &ece_suite,	 &verbs_suite,	     &datagram_suite,
		&multicast_suite,    &addrinfo_suite,	 &endpoint_suite,    &af_ib_suite,
		&null_suite,	     &misuse_suite,	 &threads_suite,     &scale_suite,
		&infiniband_suite,   &user_events_suite, &services_suite,    &xrc_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
