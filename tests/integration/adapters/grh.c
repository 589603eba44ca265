// SPDX-License-Identifier: BSD-2-Clause
/* The second device is a virtual function, whose port requires a GRH. The first is not. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers.h"

#define PORT_SPACE (_i % 2 ? RDMA_PS_UDP : RDMA_PS_TCP)

static uint8_t hop_limit(const struct ibv_path_record *path)
{
	return (uint8_t)be32toh(path->flowlabel_hoplimit);
}

START_TEST(the_port_sends_and_receives_nothing_without_a_grh)
{
	struct rdma_cm_id *physical = open_datagram_qp(fabric_address(FIRST_DEVICE, AF_INET));
	struct rdma_cm_id *virtual = open_datagram_qp(fabric_address(OTHER_DEVICE, AF_INET));
	struct ibv_ah_attr route = { .dlid = port_of(physical).lid, .port_num = 1 };

	ck_assert(!(port_of(physical).flags & IBV_QPF_GRH_REQUIRED));
	ck_assert(port_of(virtual).flags & IBV_QPF_GRH_REQUIRED);
	assert_fails_null(ibv_create_ah(virtual->pd, &route), EINVAL);
	ck_assert(!datagram_arrives(physical, route, virtual));
	close_id(virtual);

	virtual = open_datagram_qp(fabric_address(OTHER_DEVICE, AF_INET));
	route.is_global = 1;
	route.grh.dgid = virtual->route.addr.addr.ibaddr.sgid;
	ck_assert(datagram_arrives(physical, route, virtual));
	close_id(virtual);
	close_id(physical);
}
END_TEST

START_TEST(only_such_a_port_gets_a_hop_limit_in_its_own_route)
{
	struct ibv_path_record path;

	ck_assert(look_up_route(test_variable("OTHER_ADDR"), &path));
	ck_assert_uint_eq(hop_limit(&path), 1);
	ck_assert(look_up_route(test_variable("ADDR"), &path));
	ck_assert_uint_eq(hop_limit(&path), 0);
}
END_TEST

START_TEST(it_connects_to_itself_and_both_ways_with_a_physical_port)
{
	static const enum fabric_device ends[][2] = { { OTHER_DEVICE, OTHER_DEVICE },
						      { OTHER_DEVICE, FIRST_DEVICE },
						      { FIRST_DEVICE, OTHER_DEVICE } };
	const struct pair pair = pair_between(PORT_SPACE, fabric_address(ends[_i / 2][0], AF_IB),
					      fabric_address(ends[_i / 2][1], AF_IB));

	ck_assert_uint_eq(pair.client->route.path_rec->hop_limit, 1);
	assert_pair_works(pair);
}
END_TEST

/* Such a route can come from the program's own code, or from a file that ibacm has loaded. */
START_TEST(a_given_route_without_a_hop_limit_gets_one)
{
	const union address own = fabric_address(OTHER_DEVICE, AF_INET);
	struct pair pair = pair_between(PORT_SPACE, own, own);
	struct ibv_path_data paths[2] = { [1] = marked_path(pair.client) };

	paths[1].path.flowlabel_hoplimit = htobe32(MARKED_FLOW_LABEL << 8);
	close_id(pair.client);
	pair.client = open_id(PORT_SPACE);
	resolve_address(pair.client, listener_address(pair.listener));
	assert_ok(rdma_set_option(pair.client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, paths,
				  sizeof(paths)));
	expect_event(pair.client, RDMA_CM_EVENT_ROUTE_RESOLVED);
	ck_assert_uint_eq(be32toh(pair.client->route.path_rec->flow_label), MARKED_FLOW_LABEL);
	ck_assert_uint_eq(hop_limit(&paths[1].path), 0);
	create_qp(pair.client);
	assert_pair_works(pair);
}
END_TEST

static struct pair pair_from_lookup(const char *node)
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct pair pair = { .listener = open_listener(RDMA_PS_TCP, parse_address(node, 7471)) };
	struct rdma_addrinfo *list;

	assert_ok(rdma_getaddrinfo(node, "7471", &(struct rdma_addrinfo){ 0 }, &list));
	ck_assert(list->ai_route);
	assert_ok(rdma_create_ep(&pair.client, list, NULL, &attributes));
	assert_ok(rdma_migrate_id(pair.client, open_channel()));
	rdma_freeaddrinfo(list);
	return pair;
}

/* Debian 12's ibacm sends the subnet administrator no GRH, and so finds no route on such a port. */
START_TEST(it_connects_while_ibacm_runs)
{
	fabric_command("acm start");
	assert_pair_works(pair_from_lookup(test_variable("OTHER_ADDR")));
	assert_pair_works(pair_between(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_IB),
				       fabric_address(FIRST_DEVICE, AF_IB)));
	fabric_command("acm stop");
}
END_TEST

static _Noreturn void echo_on_peer(union address address, int ready)
{
	union address from;
	char byte;
	int fd;

	assert_ok(setns(open(test_variable("PEER_NETNS"), O_RDONLY | O_CLOEXEC), CLONE_NEWNET));
	fd = open_socket(AF_INET, SOCK_DGRAM);
	assert_ok(rbind(fd, &address.sa, sizeof(address.sin)));
	close(ready);
	for (socklen_t size = sizeof(from); rrecvfrom(fd, &byte, 1, 0, &from.sa, &size) == 1;)
		rsendto(fd, &byte, 1, 0, &from.sa, size);
	_exit(1);
}

START_TEST(an_rsocket_on_a_physical_port_sends_it_datagrams_by_rdma)
{
	const union address address = parse_address(test_variable("PEER_ADDR"), 7471);
	const struct verb_counts *counts;
	int ready[2];
	pid_t peer;
	char byte;
	int fd;

	assert_ok(pipe(ready));
	peer = fork();
	if (!peer)
		echo_on_peer(address, ready[1]);
	close(ready[1]);
	assert_ok(read(ready[0], &byte, 1));
	counts = count_verbs();
	fd = open_socket(AF_INET, SOCK_DGRAM);
	for (int waited_ms = 0; counts->sends < 10; waited_ms += 5) {
		require(waited_ms < WAIT_LIMIT_MS, "the datagrams stay on UDP");
		ck_assert_int_eq(rsendto(fd, "x", 1, 0, &address.sa, sizeof(address.sin)), 1);
		await_events(fd, POLLIN);
		ck_assert_int_eq(rrecv(fd, &byte, 1, 0), 1);
		usleep(5000);
	}
	assert_ok(rclose(fd));
	assert_ok(kill(peer, SIGKILL));
	waitpid(peer, NULL, 0);
}
END_TEST

static void load(void)
{
	fabric_command("traits grh_required=2");
	connect_peer();
}

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, load, NULL);
	tcase_add_test(tests, the_port_sends_and_receives_nothing_without_a_grh);
	tcase_add_test(tests, only_such_a_port_gets_a_hop_limit_in_its_own_route);
	tcase_add_loop_test(tests, it_connects_to_itself_and_both_ways_with_a_physical_port, 0, 6);
	tcase_add_loop_test(tests, a_given_route_without_a_hop_limit_gets_one, 0, 2);
	tcase_add_test(tests, an_rsocket_on_a_physical_port_sends_it_datagrams_by_rdma);
	tcase_add_test(tests, it_connects_while_ibacm_runs);
}

const struct test_suite grh_suite = { "grh", FABRIC_INFINIBAND, add_tests, true };
