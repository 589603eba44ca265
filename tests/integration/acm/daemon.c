// SPDX-License-Identifier: BSD-2-Clause
/* Debian's ibacm on both hosts. */
#include <stdlib.h>

#include "helpers.h"
#include "suites.h"

static const struct {
	const char *command;
	bool finds_own_address;
} setups[] = {
	{ "fabric acm start loopback_prot=local", true },
	{ "fabric acm start --tcp loopback_prot=none", true },
	/* ibacm cannot bind its old port again while a former client still holds a connection. */
	{ "fabric multicast-loop off; fabric acm start --tcp server_port=6126 loopback_prot=local",
	  true },
	{ "fabric multicast-loop off; fabric acm start loopback_prot=none timeout=1500 retries=0",
	  false },
};

static void start_peers_daemon(void)
{
	shell("fabric peer fabric acm start; ip neighbour flush to $RDMA_TEST_PEER_ADDR;"
	      "ip neighbour flush to $RDMA_TEST_PEER_ADDR6");
	setenv("RDMACM_ACM_TIMEOUT_MS", "60000", 1);
}

static void stop_daemons(void)
{
	unsetenv("RDMACM_ACM_TIMEOUT_MS");
	shell("fabric acm stop; fabric peer fabric acm stop; fabric multicast-loop on");
}

static struct rdma_cm_id *listen_on_peer(enum rdma_port_space ps, union address address)
{
	struct rdma_cm_id *listener = open_on_peer(ps);

	assert_ok(rdma_bind_addr(listener, &address.sa));
	assert_ok(rdma_listen(listener, 0));
	return listener;
}

/* With a source port the source is hinted; otherwise the daemon chooses it. */
static void reach_peer(const char *address_name, enum rdma_port_space ps, uint16_t source_port)
{
	const char *node = test_variable("PEER_%s", address_name);
	const union address destination = parse_address(node, SERVICE_PORT);
	union address source = parse_address(test_variable("%s", address_name), source_port);
	struct rdma_cm_id *listener = listen_on_peer(ps, destination);
	struct rdma_addrinfo *list = look_up(
		node, (struct rdma_addrinfo){ .ai_port_space = ps,
					      .ai_src_addr = &source.sa,
					      .ai_src_len = source_port ? sizeof(source) : 0 });
	const struct ibv_path_record *path = path_of(list);
	const union ibv_gid own = gid_of("");
	const union ibv_gid peer = gid_of("PEER_");

	ck_assert_mem_eq(&path->sgid, &own, sizeof(own));
	ck_assert_mem_eq(&path->dgid, &peer, sizeof(peer));
	assert_native_entry(list, path, source_port);
	assert_ip_header(list, source, destination);
	ck_assert(list->ai_next && list->ai_next->ai_family == destination.sa.sa_family);
	assert_entry_reaches(list, listener, source);
	rdma_freeaddrinfo(list);
	close_id(listener);
}

static void reach_own_address(bool daemon_answers)
{
	const char *node = test_variable("ADDR");
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, parse_address(node, SERVICE_PORT));
	struct rdma_addrinfo *list = look_up(node, (struct rdma_addrinfo){ 0 });
	struct rdma_addrinfo *native = daemon_answers ? list : list->ai_next;

	ck_assert_int_eq(list->ai_flags, daemon_answers ? 0 : RAI_LOCAL_ROUTE);
	assert_native_entry(native, path_of(list), 0);
	assert_entry_reaches(native, listener, parse_address(node, 0));
	rdma_freeaddrinfo(list);
	close_id(listener);
}

/* The kernel leaves a neighbour entry behind when it resolves one of the peer's IP addresses. */
static void assert_peer_is_no_neighbour(void)
{
	shell("for address in $RDMA_TEST_PEER_ADDR $RDMA_TEST_PEER_ADDR6; do"
	      " entries=$(ip neighbour show to $address); test -z \"$entries\"; done");
}

START_TEST(native_entries_reach_ip_listeners)
{
	shell(setups[_i].command);
	reach_peer("ADDR", RDMA_PS_TCP, 0);
	reach_peer("ADDR", RDMA_PS_UDP, 0);
	reach_peer("ADDR6", RDMA_PS_TCP, 0);
	reach_peer("ADDR6", RDMA_PS_UDP, 0);
	reach_peer("ADDR", RDMA_PS_UDP, 4660);
	reach_peer("ADDR6", RDMA_PS_TCP, 4661);
	reach_peer("PKEY2_ADDR", RDMA_PS_TCP, 0);
	reach_own_address(setups[_i].finds_own_address);
	if (!on_simulator())
		assert_peer_is_no_neighbour();
}
END_TEST

/* The second half shows that rdma_resolve_addr() on an IP address does leave an entry. */
START_TEST(the_kernel_has_resolved_no_ip_address)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	shell(setups[0].command);
	reach_peer("ADDR", RDMA_PS_TCP, 0);
	reach_peer("ADDR6", RDMA_PS_TCP, 0);
	assert_peer_is_no_neighbour();

	resolve_address(id, parse_address(test_variable("PEER_ADDR"), SERVICE_PORT));
	shell("ip neighbour show to $RDMA_TEST_PEER_ADDR | grep -q .");
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, start_peers_daemon, stop_daemons);
	/* The simulator's ACM has none of ibacm's options, and its addresses need no neighbours. */
	tcase_add_loop_test(tests, native_entries_reach_ip_listeners, 0,
			    on_simulator() ? 1 : ARRAY_SIZE(setups));
	if (!on_simulator())
		tcase_add_test(tests, the_kernel_has_resolved_no_ip_address);
}

const struct test_suite daemon_suite = { "daemon", FABRIC_INFINIBAND, add_tests, false };
