// SPDX-License-Identifier: BSD-2-Clause
/* Which clients a listener on a loopback address accepts. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>

#include "peer.h"

static struct rdma_cm_id *open_loopback_listener(struct kind kind)
{
	return open_listener(kind.ps, loopback_address(kind, 0));
}

/* The request reaches the library, which turns it down while it looks for an event. */
static void assert_rejected_unseen(struct rdma_cm_id *listener, struct rdma_cm_id *client,
				   struct rdma_conn_param *param)
{
	struct rdma_cm_event *event;

	assert_ok(fcntl(listener->channel->fd, F_SETFL, O_NONBLOCK));
	assert_ok(rdma_connect(client, param));
	require(is_readable(listener->channel->fd, WAIT_LIMIT_MS), "no request arrived");
	assert_fails(rdma_get_cm_event(listener->channel, &event), EAGAIN);
	expect_rejection(client);
	close_id(client);
}

static void assert_let_in(struct rdma_cm_id *listener, struct rdma_cm_id *client,
			  struct rdma_conn_param *param)
{
	struct pair pair = { .listener = listener, .client = client };

	pair_request(&pair, param);
	finish_connection(&pair);
}

START_TEST(it_hears_every_port_whatever_its_own_index)
{
	struct kind kind = kinds[_i];
	union address bound = loopback_address(kind, 2);
	struct rdma_cm_id *listener = open_listener(kind.ps, bound);

	assert_host(rdma_get_local_addr(listener), bound);
	ck_assert_ptr_null(listener->verbs);
	for (int index = 0; index <= port_count(); index++)
		assert_loops_back(listener,
				  open_towards(listener, NULL, loopback_address(kind, index)),
				  index ? index : 1);
	close_id(listener);
}
END_TEST

START_TEST(it_hears_a_local_client_of_a_real_address)
{
	struct kind kind = kinds[_i];
	struct rdma_cm_id *listener = open_loopback_listener(kind);

	assert_loops_back(listener, open_towards(listener, NULL, port_address(kind, 1)), 1);
	close_id(listener);
}
END_TEST

START_TEST(it_rejects_a_remote_client_and_goes_on_listening)
{
	struct kind kind = kinds[_i];
	struct rdma_cm_id *listener = open_loopback_listener(kind);

	assert_rejected_unseen(listener, open_peer_client(listener, kind), NULL);
	assert_loops_back(listener, open_towards(listener, NULL, loopback_address(kind, 0)), 1);
	close_id(listener);
}
END_TEST

START_TEST(the_kernels_own_listener_accepts_anyone)
{
	struct rdma_cm_id *listener;

	assert_ok(setenv("RDMACM_LOOPBACK_ADDR", "kernel", 1));
	listener = open_loopback_listener(kinds[_i]);
	assert_let_in(listener, open_peer_client(listener, kinds[_i]), NULL);
	close_id(listener);
	assert_ok(unsetenv("RDMACM_LOOPBACK_ADDR"));
}
END_TEST

START_TEST(its_port_is_not_shared)
{
	struct kind kind = kinds[_i];
	struct rdma_cm_id *listener = open_loopback_listener(kind);
	union address loopback = towards(listener, loopback_address(kind, 2));
	union address real = towards(listener, port_address(kind, 1));
	struct rdma_cm_id *id = open_id(kind.ps);

	assert_fails(rdma_bind_addr(id, &loopback.sa), EADDRNOTAVAIL);
	close_id(id);
	id = open_id(kind.ps);
	assert_fails(rdma_bind_addr(id, &real.sa), EADDRNOTAVAIL);
	close_id(id);
	close_id(listener);
}
END_TEST

static int get_request(void *pair)
{
	return rdma_get_request(((struct pair *)pair)->listener, &((struct pair *)pair)->server);
}

START_TEST(a_synchronous_listener_waits_past_a_remote_client)
{
	union address loopback = loopback_address(kinds[0], 0);
	struct pair pair = { .listener = create_id(NULL, RDMA_PS_TCP) };
	struct background waiting;

	assert_ok(rdma_bind_addr(pair.listener, &loopback.sa));
	assert_ok(rdma_listen(pair.listener, 0));
	background_start(&waiting, get_request, &pair);
	pair.client = open_peer_client(pair.listener, kinds[0]);
	assert_ok(rdma_connect(pair.client, NULL));
	expect_rejection(pair.client);
	close_id(pair.client);

	pair.client = open_towards(pair.listener, NULL, loopback);
	create_qp(pair.client);
	assert_ok(rdma_connect(pair.client, NULL));
	assert_ok(background_finish(&waiting));
	assert_host(rdma_get_peer_addr(pair.server), port_address(kinds[0], 1));
	destroy_id(pair.server);
	expect_rejection(pair.client);
	close_id(pair.client);
	destroy_id(pair.listener);
}
END_TEST

START_TEST(a_native_listener_judges_ip_clients_alike)
{
	struct kind kind = kinds[_i];
	struct rdma_cm_id *listener = open_loopback_listener((struct kind){ kind.ps, AF_IB });

	assert_rejected_unseen(listener, open_peer_client(listener, kind), NULL);
	assert_loops_back(listener, open_towards(listener, NULL, loopback_address(kind, 2)), 2);
	close_id(listener);
}
END_TEST

/* The peer's header names the first port's address at both ends, as a loopback client's does. */
static void send_false_header(struct kind kind, union address bound, bool let_in)
{
	struct rdma_cm_id *listener = open_listener(kind.ps, bound);
	struct rdma_cm_id *client = open_peer_client(listener, (struct kind){ kind.ps, AF_IB });
	union address local = port_address(kind, 1);
	struct wire_header header = wire_header(towards(client, local), local);
	struct rdma_conn_param param = { .private_data = &header,
					 .private_data_len = sizeof(header) };

	(let_in ? assert_let_in : assert_rejected_unseen)(listener, client, &param);
	close_id(listener);
}

START_TEST(the_path_exposes_a_false_header)
{
	struct kind kind = kinds[_i];

	/* The kernel itself trusts the header. */
	send_false_header(kind, any_address(kind), true);
	send_false_header(kind, loopback_address(kind, 0), false);
	send_false_header(kind, loopback_address((struct kind){ kind.ps, AF_IB }, 0), false);
}
END_TEST

START_TEST(a_datagram_lookup_has_no_path_to_expose_it)
{
	struct kind kind = { RDMA_PS_UDP, AF_INET };

	send_false_header(kind, loopback_address(kind, 0), true);
}
END_TEST

START_TEST(one_port_reaching_another_is_not_loopback)
{
	struct kind kind = { RDMA_PS_TCP, AF_IB };
	struct rdma_cm_id *listener = open_loopback_listener(kind);
	struct rdma_cm_id *client = open_bound(kind.ps, loopback_address(kind, 0));

	resolve_from(client, NULL, towards(listener, loopback_address(kind, 2)));
	create_qp(client);
	assert_rejected_unseen(listener, client, NULL);
	close_id(listener);
}
END_TEST

START_TEST(the_kernel_fails_native_lookups_on_the_loopback_gid)
{
	struct kind kind = { RDMA_PS_UDP, AF_IB };
	struct pair pair = { .listener = open_loopback_listener(kind) };

	pair.client = open_towards(pair.listener, NULL, loopback_address(kind, 0));
	assert_ok(rdma_connect(pair.client, NULL));
	expect_rejection(pair.client);
	assert_no_event(pair.listener->channel);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	/* Every kind but native UD, which is the last. */
	const int served = kind_count() - fabric_has(FABRIC_INFINIBAND);

	tcase_add_unchecked_fixture(tests, connect_peer, NULL);
	tcase_add_loop_test(tests, it_hears_every_port_whatever_its_own_index, 0, served);
	tcase_add_loop_test(tests, it_hears_a_local_client_of_a_real_address, 0, served);
	tcase_add_loop_test(tests, it_rejects_a_remote_client_and_goes_on_listening, 0, served);
	tcase_add_loop_test(tests, its_port_is_not_shared, 0, kind_count());
	tcase_add_test(tests, a_synchronous_listener_waits_past_a_remote_client);
	/* On iWARP the kernel's listener is a TCP socket on the loopback interface. */
	if (fabric_has(FABRIC_IB_CM))
		tcase_add_loop_test(tests, the_kernels_own_listener_accepts_anyone, 0, served);
	if (!fabric_has(FABRIC_INFINIBAND))
		return;
	tcase_add_loop_test(tests, a_native_listener_judges_ip_clients_alike, 0, ip_kind_count());
	tcase_add_loop_test(tests, the_path_exposes_a_false_header, 0, 2);
	tcase_add_test(tests, a_datagram_lookup_has_no_path_to_expose_it);
	tcase_add_test(tests, one_port_reaching_another_is_not_loopback);
	tcase_add_test(tests, the_kernel_fails_native_lookups_on_the_loopback_gid);
}

const struct test_suite loopback_listener_suite = {
	.name = "loopback_listener",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
