// SPDX-License-Identifier: BSD-2-Clause
/* How a client's loopback address chooses a port. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "datagrams.h"
#include "helpers.h"

static void assert_index_reaches(struct kind kind, uint32_t index, int port)
{
	union address asked = loopback_address(kind, index);
	union address own = port_address(kind, port);
	struct pair pair = { .listener = open_wide_listener(kind, port) };
	bool peer_withheld = kind.family == AF_IB && kind.ps == RDMA_PS_UDP;

	pair.client = open_towards(pair.listener, NULL, asked);
	create_qp(pair.client);
	pair_request(&pair, NULL);

	assert_on_port(pair.client, port);
	assert_host(rdma_get_peer_addr(pair.client), asked);
	assert_host(rdma_get_local_addr(pair.client), own);
	ck_assert_int_eq(rdma_get_dst_port(pair.client), rdma_get_src_port(pair.listener));
	assert_on_port(pair.server, port);
	assert_host(rdma_get_local_addr(pair.server), own);
	assert_host(rdma_get_peer_addr(pair.server), peer_withheld ? any_address(kind) : own);
	finish_connection(&pair);
	pair_close(&pair);
}

START_TEST(the_index_numbers_the_ports)
{
	for (int port = 1; port <= port_count(); port++)
		assert_index_reaches(kinds[_i], port, port);
}
END_TEST

START_TEST(any_other_index_means_the_first_port)
{
	assert_index_reaches(kinds[_i], 0, 1);
	assert_index_reaches(kinds[_i], port_count() + 1, 1);
	/* The index's low byte alone would name port 2. */
	assert_index_reaches(kinds[_i], 0x102, 1);
	/* For IPv4 this index gives 127.0.0.0. */
	assert_index_reaches(kinds[_i], UINT32_MAX, 1);
}
END_TEST

/* The id is bound to the source, or is given it when resolving. */
static struct rdma_cm_id *open_from(struct rdma_cm_id *listener, union address source, bool bind,
				    union address host)
{
	struct rdma_cm_id *client = bind ? open_bound(listener->ps, source) : open_id(listener->ps);

	if (bind)
		assert_host(rdma_get_local_addr(client), source);
	resolve_from(client, bind ? NULL : &source, towards(listener, host));
	assert_host(rdma_get_peer_addr(client), host);
	return client;
}

START_TEST(a_real_source_overrules_the_index)
{
	struct kind kind = kinds[_i];
	struct rdma_cm_id *listener = open_wide_listener(kind, 2);

	for (int bind = 0; bind < 2; bind++) {
		struct rdma_cm_id *client =
			open_from(listener, port_address(kind, 2), bind, loopback_address(kind, 1));

		assert_host(rdma_get_local_addr(client), port_address(kind, 2));
		assert_loops_back(listener, client, 2);
	}
	close_id(listener);
}
END_TEST

START_TEST(a_loopback_or_wildcard_source_leaves_the_choice_to_the_destination)
{
	struct kind kind = kinds[_i];
	struct rdma_cm_id *listener = open_wide_listener(kind, 2);
	union address loopback = loopback_address(kind, 1);
	union address destination = loopback_address(kind, 2);

	/* A bound AF_IB id has a test of its own. */
	for (int bind = 0; bind < (kind.family == AF_IB ? 1 : 2); bind++) {
		struct rdma_cm_id *client = open_from(listener, loopback, bind, destination);

		assert_host(rdma_get_local_addr(client), loopback);
		assert_loops_back(listener, client, 2);

		client = open_from(listener, any_address(kind), bind, destination);
		assert_host(rdma_get_local_addr(client), port_address(kind, 2));
		assert_loops_back(listener, client, 2);
	}
	close_id(listener);
}
END_TEST

START_TEST(the_source_port_is_kept)
{
	struct kind kind = kinds[_i];
	union address loopback = loopback_address(kind, 0);
	union address source = with_port(&loopback.sa, 20000 + _i);
	struct rdma_cm_id *listener = open_wide_listener(kind, 1);
	struct rdma_cm_id *client = open_towards(listener, &source, loopback);

	ck_assert_int_eq(ntohs(rdma_get_src_port(client)), address_port(&source.sa));
	close_id(client);
	close_id(listener);
}
END_TEST

START_TEST(an_ip_loopback_source_reaches_no_other_address)
{
	struct kind kind = kinds[_i];
	union address source = loopback_address(kind, 0);
	union address real = port_address(kind, 1);
	struct rdma_cm_id *id = open_id(kind.ps);

	assert_fails(rdma_resolve_addr(id, &source.sa, &real.sa, RESOLVE_TIMEOUT_MS), EINVAL);
	assert_ok(rdma_bind_addr(id, &source.sa));
	assert_fails(rdma_resolve_addr(id, NULL, &real.sa, RESOLVE_TIMEOUT_MS), EINVAL);
	assert_no_event(id->channel);
	resolve_address(id, source);
	close_id(id);
}
END_TEST

START_TEST(the_families_must_match)
{
	union address source = loopback_address(kinds[0], 0);
	union address destination = loopback_address(kinds[1], 0);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_fails(rdma_resolve_addr(id, &source.sa, &destination.sa, RESOLVE_TIMEOUT_MS),
		     EINVAL);
	resolve_address(id, destination);
	close_id(id);
}
END_TEST

START_TEST(the_transport_must_carry_the_connection)
{
	for (size_t i = kind_count(); i < ARRAY_SIZE(kinds); i++) {
		union address destination = loopback_address(kinds[i], _i);
		struct rdma_cm_id *id = open_id(kinds[i].ps);

		assert_fails(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS),
			     EPROTONOSUPPORT);
		assert_no_event(id->channel);
		close_id(id);
	}
}
END_TEST

START_TEST(a_bound_native_id_starts_from_the_first_port)
{
	struct kind kind = { RDMA_PS_TCP, AF_IB };
	struct pair pair = { .listener = open_wide_listener(kind, 2) };
	union address source = _i ? any_address(kind) : loopback_address(kind, 2);

	pair.client = open_from(pair.listener, source, true, loopback_address(kind, 2));
	create_qp(pair.client);
	pair_request(&pair, NULL);
	assert_on_port(pair.client, 1);
	assert_on_port(pair.server, 2);
	finish_connection(&pair);
	pair_close(&pair);
}
END_TEST

START_TEST(the_loopback_gid_keeps_its_pkey_and_0_means_the_first)
{
	struct kind kind = { RDMA_PS_TCP, AF_IB };
	struct rdma_cm_id *listener = open_wide_listener(kind, 2);
	union address destination = loopback_address(kind, 2);
	struct rdma_cm_id *client;

	destination.sib.sib_pkey = _i ? htobe16(second_pkey()) : 0;
	client = open_towards(listener, NULL, destination);
	ck_assert_uint_eq(be16toh(client->route.path_rec->pkey), _i ? second_pkey() : DEFAULT_PKEY);
	assert_loops_back(listener, client, 2);
	close_id(listener);
}
END_TEST

static struct rdma_cm_id *create_endpoint(struct kind kind, const char *node, uint16_t port,
					  int flags)
{
	struct rdma_addrinfo hints = {
		.ai_flags = flags | RAI_FAMILY | (kind.family == AF_IB ? RAI_NUMERICHOST : 0),
		.ai_family = kind.family,
		.ai_port_space = kind.ps,
		.ai_qp_type = kind.ps == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC,
	};
	struct ibv_qp_init_attr attributes = qp_attributes(hints.ai_qp_type);
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	assert_ok(rdma_getaddrinfo(node, service, &hints, &info));
	ck_assert_ptr_null(info->ai_next);
	ck_assert_uint_eq(info->ai_route_len, 0);
	assert_ok(rdma_create_ep(&id, info, NULL, &attributes));
	rdma_freeaddrinfo(info);
	return id;
}

static void assert_endpoints_meet(struct kind kind, const char *node, uint32_t index, int port)
{
	bool needs_gid = kind.family == AF_IB && kind.ps == RDMA_PS_UDP;
	struct rdma_cm_id *listener = create_endpoint(
		kind, needs_gid ? port_variable(port, "GID") : node, 0, RAI_PASSIVE);
	struct rdma_cm_id *client, *server;
	struct background connecting;

	assert_ok(rdma_listen(listener, 0));
	client = create_endpoint(kind, node, ntohs(rdma_get_src_port(listener)), 0);
	background_start(&connecting, connect_by_default, client);
	assert_ok(rdma_get_request(listener, &server));
	assert_ok(rdma_accept(server, NULL));
	assert_ok(background_finish(&connecting));

	assert_on_port(client, port);
	assert_on_port(server, port);
	assert_host(rdma_get_peer_addr(client), loopback_address(kind, index));
	if (kind.ps == RDMA_PS_UDP) {
		assert_datagrams_flow(&(struct pair){ listener, client, server },
				      client->event->param.ud);
	} else {
		assert_message_passes(client, server);
		assert_message_passes(server, client);
	}
	rdma_destroy_ep(server);
	rdma_destroy_ep(client);
	rdma_destroy_ep(listener);
}

START_TEST(endpoints_meet_by_name)
{
	struct kind kind = kinds[_i];

	assert_endpoints_meet(kind, kind.family == AF_INET ? "localhost" : "::1", 0, 1);
	assert_endpoints_meet(kind, kind.family == AF_INET ? "127.0.0.3" : "::1%2", 2, 2);
}
END_TEST

START_TEST(the_kernel_ignores_the_index_when_it_is_left_to_it)
{
	union address source = loopback_address(kinds[_i], 0);
	union address destination = loopback_address(kinds[_i], 2);
	struct rdma_cm_id *id = open_id(kinds[_i].ps);

	assert_ok(setenv("RDMACM_LOOPBACK_ADDR", _i % 2 ? "KERNEL" : "kernel", 1));
	if (fabric_has(FABRIC_IWARP)) {
		/* The kernel wants the port's first pkey, and there is none. */
		assert_fails(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS),
			     EINVAL);
	} else {
		resolve_address(id, destination);
		assert_on_port(id, 1);
		ck_assert(same_host(rdma_get_local_addr(id), &source.sa));
	}
	if (fabric_has(FABRIC_ROCE))
		assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), ENODEV);
	close_id(id);
	assert_ok(unsetenv("RDMACM_LOOPBACK_ADDR"));
}
END_TEST

START_TEST(any_other_setting_maps_the_address)
{
	static const char *const settings[] = { "port", "Port", "", "nonsense" };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

		assert_ok(setenv("RDMACM_LOOPBACK_ADDR", settings[i], 1));
		resolve_address(id, loopback_address(kinds[0], 2));
		assert_on_port(id, 2);
		close_id(id);
	}
	assert_ok(unsetenv("RDMACM_LOOPBACK_ADDR"));
}
END_TEST

static void add_tests(TCase *tests)
{
	const int all = kind_count();

	tcase_add_loop_test(tests, the_index_numbers_the_ports, 0, all);
	tcase_add_loop_test(tests, any_other_index_means_the_first_port, 0, all);
	tcase_add_loop_test(tests, a_real_source_overrules_the_index, 0, all);
	tcase_add_loop_test(
		tests, a_loopback_or_wildcard_source_leaves_the_choice_to_the_destination, 0, all);
	tcase_add_loop_test(tests, the_source_port_is_kept, 0, all);
	tcase_add_loop_test(tests, an_ip_loopback_source_reaches_no_other_address, 0, 2);
	tcase_add_test(tests, the_families_must_match);
	tcase_add_loop_test(tests, endpoints_meet_by_name, 0, all);
	tcase_add_loop_test(tests, the_kernel_ignores_the_index_when_it_is_left_to_it, 0, all);
	tcase_add_test(tests, any_other_setting_maps_the_address);
	if (fabric_has(FABRIC_INFINIBAND)) {
		tcase_add_loop_test(tests, a_bound_native_id_starts_from_the_first_port, 0, 2);
		tcase_add_loop_test(tests, the_loopback_gid_keeps_its_pkey_and_0_means_the_first, 0,
				    2);
	} else {
		tcase_add_loop_test(tests, the_transport_must_carry_the_connection, 0, 2);
	}
}

const struct test_suite loopback_suite = {
	.name = "loopback",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
