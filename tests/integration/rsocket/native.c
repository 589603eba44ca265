// SPDX-License-Identifier: BSD-2-Clause
/* Streams on AF_IB, and routes that the application supplies. */
#include "common.h"

static union address native_address(enum fabric_device device)
{
	union address address = fabric_address(device, AF_IB);

	address.sib.sib_sid = htobe64(RDMA_IB_IP_PS_TCP);
	address.sib.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK);
	return address;
}

START_TEST(gids_connect)
{
	const union address own = native_address(FIRST_DEVICE);
	const int listener = listen_on(native_address(OTHER_DEVICE));
	const int client = open_socket(AF_IB, SOCK_STREAM);
	union address peer;
	socklen_t size = sizeof(peer);
	struct ends ends;

	assert_ok(rbind(client, &own.sa, sizeof(own.sib)));
	ends = connect_ends(client, listener);
	assert_ok(rgetpeername(ends.server, &peer.sa, &size));
	ck_assert_uint_eq(size, sizeof(peer.sib));
	ck_assert(same_host(&peer.sa, &own.sa));
	ck_assert_int_eq(get_number(client, SOL_SOCKET, SO_DOMAIN), AF_IB);
	assert_pattern_passes(ends.client, ends.server, 300000, 70000);
	close_ends(ends);
	assert_ok(rclose(listener));
	assert_fails(rsocket(AF_IB, SOCK_DGRAM, 0), EAFNOSUPPORT);
}
END_TEST

/* On AF_IB the hello follows room for an IP header, which must not carry bytes of our stack. */
START_TEST(a_native_request_starts_with_zeros)
{
	static const uint8_t zeros[RDMA_IP_HEADER_SIZE];
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, native_address(FIRST_DEVICE));
	const union address address = listener_address(listener);
	const int client = open_socket(AF_IB, SOCK_STREAM | SOCK_NONBLOCK);
	struct rdma_cm_event *event;
	struct rdma_cm_id *request;

	assert_fails(rconnect(client, &address.sa, sizeof(address.sib)), EINPROGRESS);
	event = take_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	request = event->id;
	ck_assert_mem_eq(event->param.conn.private_data, zeros, sizeof(zeros));
	ck_assert_uint_eq(((const uint8_t *)event->param.conn.private_data)[sizeof(zeros)], 1);
	assert_ok(rdma_ack_cm_event(event));
	destroy_id(request);
	ck_assert(await_events(client, POLLOUT) & POLLERR);
	assert_ok(rclose(client));
	close_id(listener);
}
END_TEST

static int open_on_first_device(void)
{
	const union address own = native_address(FIRST_DEVICE);
	const int fd = open_socket(AF_IB, SOCK_STREAM);

	assert_ok(rbind(fd, &own.sa, sizeof(own.sib)));
	return fd;
}

START_TEST(a_given_route_needs_no_query)
{
	const int listener = listen_on(native_address(OTHER_DEVICE));
	const struct ends first = connect_ends(open_on_first_device(), listener);
	const int client = open_on_first_device();
	const long queries = fabric_counter("path_queries");
	struct ibv_path_data path;
	socklen_t size = sizeof(path);
	struct ends second;

	assert_ok(rgetsockopt(first.client, SOL_RDMA, RDMA_ROUTE, &path, &size));
	ck_assert_uint_eq(size, sizeof(path));
	assert_fails(rsetsockopt(client, SOL_RDMA, RDMA_ROUTE, &path, size - 1), EINVAL);
	assert_ok(rsetsockopt(client, SOL_RDMA, RDMA_ROUTE, &path, size));
	second = connect_ends(client, listener);
	assert_ends_work(second);
	ck_assert_int_eq(fabric_counter("path_queries"), queries);
	close_ends(first);
	close_ends(second);
	assert_ok(rclose(listener));
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, gids_connect);
	tcase_add_test(tests, a_native_request_starts_with_zeros);
	tcase_add_test(tests, a_given_route_needs_no_query);
}

const struct test_suite native_suite = { "native", FABRIC_INFINIBAND, add_tests, false };
