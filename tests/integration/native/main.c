// SPDX-License-Identifier: BSD-2-Clause
/* Tests of qkeys, the addresses of new ids, and loopback, on the guest's kernel. */
#include "helpers.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&trace_suite,
		&qkey_privilege_suite,
		&qkey_suite,
		&ip_header_suite,
		&addresses_suite,
		&loopback_suite,
		&loopback_listener_suite,
		&loopback_ports_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
