// SPDX-License-Identifier: BSD-2-Clause
#include <stdlib.h>

#include "common/macros.h"
#include "unit.h"

static const struct {
	const char *name;
	void (*add_tests)(TCase *tests);
} topics[] = {
	{ "acm_wire", add_acm_wire_tests },
	{ "conn_param", add_conn_param_tests },
	{ "conversion", add_conversion_tests },
	{ "event_loop", add_event_loop_tests },
	{ "ip_header", add_ip_header_tests },
	{ "no_device", add_no_device_tests },
	{ "path", add_path_tests },
	{ "preload_rules", add_preload_rules_tests },
	{ "rsocket_address", add_rsocket_address_tests },
	{ "rsocket_config", add_rsocket_config_tests },
	{ "rsocket_cursor", add_rsocket_cursor_tests },
	{ "rsocket_dgram_wire", add_rsocket_dgram_wire_tests },
	{ "rsocket_flow", add_rsocket_flow_tests },
	{ "rsocket_qp", add_rsocket_qp_tests },
	{ "rsocket_pair", add_rsocket_pair_tests },
	{ "rsocket_wire", add_rsocket_wire_tests },
	{ "settings", add_settings_tests },
	{ "sockaddr", add_sockaddr_tests },
	{ "rsocket_spin", add_rsocket_spin_tests },
	{ "timer_heap", add_timer_heap_tests },
	{ "verbs_errors", add_verbs_errors_tests },
};

int main(void)
{
	Suite *suite = suite_create("unit");
	SRunner *runner;
	int failed;

	for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
		TCase *tests = tcase_create(topics[i].name);

		tcase_set_timeout(tests, 60);
		topics[i].add_tests(tests);
		suite_add_tcase(suite, tests);
	}
	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
