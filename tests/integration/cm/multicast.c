// SPDX-License-Identifier: BSD-2-Clause
/* Multicast groups. Their packets stay on the guest's own link. */
#include <sys/syscall.h>

#include "suites.h"

#define GROUP		    "239.1.2.3"
#define OTHER_GROUP	    "239.1.2.4"
#define MULTICAST_QPN	    0xffffff
#define FIRST_MULTICAST_LID 0xc000
#define JOIN_FIELDS	    (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS)

static int join(struct rdma_cm_id *id, const char *group)
{
	union address address = parse_address(group, 0);

	return rdma_join_multicast(id, &address.sa, id);
}

static int join_ex(struct rdma_cm_id *id, uint32_t comp_mask, uint32_t flags)
{
	union address address = parse_address(GROUP, 0);
	struct rdma_cm_join_mc_attr_ex attributes = {
		.comp_mask = comp_mask,
		.join_flags = flags,
		.addr = &address.sa,
	};

	return rdma_join_multicast_ex(id, &attributes, id);
}

static int leave(struct rdma_cm_id *id, const char *group)
{
	union address address = parse_address(group, 0);

	return rdma_leave_multicast(id, &address.sa);
}

static int leave_group(void *id)
{
	return leave(id, GROUP);
}

static struct rdma_ud_param take_join(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event = take_event(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN);
	struct rdma_ud_param group = event->param.ud;

	ck_assert_ptr_eq(event->id, id);
	ck_assert_int_eq(event->status, 0);
	ck_assert_ptr_eq(group.private_data, id);
	ck_assert_int_eq(group.private_data_len, 0);
	assert_ok(rdma_ack_cm_event(event));
	return group;
}

static struct rdma_cm_id *open_member(void)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);

	create_qp(id);
	return id;
}

/* Detaching succeeds only for a QP that is attached. */
static bool is_attached(struct rdma_cm_id *id, const struct rdma_ud_param *group)
{
	if (ibv_detach_mcast(id->qp, &group->ah_attr.grh.dgid, group->ah_attr.dlid))
		return false;
	assert_ok(ibv_attach_mcast(id->qp, &group->ah_attr.grh.dgid, group->ah_attr.dlid));
	return true;
}

START_TEST(a_member_is_attached_until_it_leaves)
{
	struct rdma_cm_id *id = open_member();
	struct rdma_ud_param group;

	assert_ok(_i ? join_ex(id, JOIN_FIELDS, RDMA_MC_JOIN_FLAG_FULLMEMBER) : join(id, GROUP));
	group = take_join(id);
	ck_assert_uint_eq(group.qp_num, MULTICAST_QPN);
	ck_assert_uint_eq(group.qkey, RDMA_UDP_QKEY);
	ck_assert(group.ah_attr.is_global);
	ck_assert(is_attached(id, &group));
	assert_ok(leave(id, GROUP));
	ck_assert(!is_attached(id, &group));
	assert_fails(leave(id, GROUP), EADDRNOTAVAIL);
	close_id(id);
}
END_TEST

START_TEST(a_send_only_member_reaches_the_others)
{
	struct rdma_cm_id *sender = open_member();
	struct rdma_cm_id *receiver = open_member();
	struct rdma_ud_param group;

	assert_ok(join(receiver, GROUP));
	take_join(receiver);
	assert_ok(join_ex(sender, JOIN_FIELDS, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER));
	group = take_join(sender);
	ck_assert(!is_attached(sender, &group));
	assert_datagram_passes(sender, &group, receiver);
	assert_ok(leave(sender, GROUP));
	assert_ok(leave(receiver, GROUP));
	close_id(sender);
	close_id(receiver);
}
END_TEST

START_TEST(groups_are_left_one_by_one_and_by_exact_address)
{
	struct rdma_cm_id *id = open_member();
	union address other_port = parse_address(GROUP, 1);
	struct rdma_ud_param first, second;

	assert_ok(join(id, GROUP));
	first = take_join(id);
	assert_ok(join(id, OTHER_GROUP));
	second = take_join(id);
	assert_fails(rdma_leave_multicast(id, &other_port.sa), EADDRNOTAVAIL);
	assert_ok(leave(id, GROUP));
	ck_assert(!is_attached(id, &first) && is_attached(id, &second));
	assert_ok(leave(id, OTHER_GROUP));
	close_id(id);
}
END_TEST

START_TEST(a_qp_made_after_the_join_is_not_attached)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct rdma_ud_param group;

	assert_ok(join(id, GROUP));
	group = take_join(id);
	create_qp(id);
	ck_assert(!is_attached(id, &group));
	assert_ok(leave(id, GROUP));
	close_id(id);
}
END_TEST

START_TEST(leaving_waits_for_the_groups_event_only)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct rdma_cm_event *own, *other;
	struct background call;

	assert_ok(join(id, GROUP));
	own = take_event(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN);
	assert_ok(join(id, OTHER_GROUP));
	other = take_event(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN);
	background_start(&call, leave_group, id);
	background_await_sleep(&call, SYS_futex);
	assert_ok(rdma_ack_cm_event(own));
	assert_ok(background_finish(&call));
	assert_ok(rdma_ack_cm_event(other));
	close_id(id);
}
END_TEST

START_TEST(a_join_does_not_disturb_a_thread_that_waits_to_leave)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct rdma_cm_event *event;
	struct background call;

	assert_ok(join(id, GROUP));
	event = take_event(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN);
	background_start(&call, leave_group, id);
	background_await_sleep(&call, SYS_futex);
	assert_ok(join(id, OTHER_GROUP));
	take_join(id);
	background_await_sleep(&call, SYS_futex);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&call));
	close_id(id);
}
END_TEST

START_TEST(leaving_drops_an_undelivered_event)
{
	struct rdma_cm_id *id = open_member();

	assert_ok(join(id, GROUP));
	await_queued_event(id->channel);
	assert_ok(leave(id, GROUP));
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

START_TEST(a_synchronous_id_joins_and_is_destroyed_as_a_member)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_UDP);

	start_resolving(id);
	assert_ok(join(id, GROUP));
	assert_holds(id, RDMA_CM_EVENT_MULTICAST_JOIN);
	assert_ok(join(id, OTHER_GROUP));
	assert_ok(leave(id, GROUP));
	destroy_id(id);
}
END_TEST

START_TEST(a_synchronous_id_leaves_the_group_whose_event_it_holds)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_UDP);
	struct background call;

	start_resolving(id);
	assert_ok(join(id, GROUP));
	background_start(&call, leave_group, id);
	assert_ok(background_finish(&call));
	destroy_id(id);
}
END_TEST

/* Only a datagram QP can be attached. */
START_TEST(a_failed_attach_gives_multicast_error)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct rdma_cm_id *reliable = open_on_device(RDMA_PS_TCP);

	create_qp(reliable);
	id->qp = reliable->qp;
	assert_ok(join(id, GROUP));
	expect_status(id, RDMA_CM_EVENT_MULTICAST_ERROR, -EINVAL);
	id->qp = NULL;
	close_id(id);
	close_id(reliable);
}
END_TEST

START_TEST(only_a_datagram_id_with_a_device_and_no_route_joins)
{
	struct rdma_cm_id *reliable = open_on_device(RDMA_PS_TCP);
	struct rdma_cm_id *datagram = open_id(RDMA_PS_UDP);

	assert_fails(join(reliable, GROUP), EINVAL);
	assert_fails(join(datagram, GROUP), EINVAL);
	resolve_route(datagram, fabric_address(FIRST_DEVICE, AF_INET));
	assert_fails(join(datagram, GROUP), EINVAL);
	assert_fails(leave(datagram, GROUP), EADDRNOTAVAIL);
	close_id(reliable);
	close_id(datagram);
}
END_TEST

START_TEST(bad_extended_attributes_are_refused)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);

	assert_fails(join_ex(id, JOIN_FIELDS | RDMA_CM_JOIN_MC_ATTR_RESERVED, 0), ENOTSUP);
	assert_fails(join_ex(id, RDMA_CM_JOIN_MC_ATTR_ADDRESS, 0), EINVAL);
	assert_fails(join_ex(id, RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS, 0), EINVAL);
	assert_fails(join_ex(id, JOIN_FIELDS, RDMA_MC_JOIN_FLAG_RESERVED), EINVAL);
	close_id(id);
}
END_TEST

START_TEST(roce_has_no_ipv6_groups)
{
	struct rdma_cm_id *id = open_bound(RDMA_PS_UDP, fabric_address(FIRST_DEVICE, AF_INET6));

	assert_fails(join(id, "ff15::1"), EOPNOTSUPP);
	close_id(id);
}
END_TEST

static union address infiniband_group(int family)
{
	union address group = parse_address(family == AF_INET ? GROUP : "ff12:a01b:ffff::1:2", 0);
	union address native = wildcard_address(AF_IB);

	memcpy(&native.sib.sib_addr, &group.sin6.sin6_addr, sizeof(native.sib.sib_addr));
	return family == AF_IB ? native : group;
}

START_TEST(the_sa_makes_a_group_that_spans_ports)
{
	union address address = infiniband_group(FAMILY);
	struct rdma_cm_id *members[SECOND_PORT + 1];
	struct rdma_ud_param groups[SECOND_PORT + 1];
	long joins = fabric_counter("multicast_joins");

	for (enum fabric_device port = FIRST_DEVICE; port <= SECOND_PORT; port++) {
		members[port] = open_bound(RDMA_PS_UDP, fabric_address(port, AF_INET));
		create_qp(members[port]);
		assert_ok(rdma_join_multicast(members[port], &address.sa, members[port]));
		groups[port] = take_join(members[port]);
		ck_assert_int_eq(groups[port].ah_attr.port_num, members[port]->port_num);
		ck_assert_uint_ge(groups[port].ah_attr.dlid, FIRST_MULTICAST_LID);
		ck_assert_uint_eq(groups[port].ah_attr.dlid, groups[FIRST_DEVICE].ah_attr.dlid);
	}
	ck_assert_int_ge(fabric_counter("multicast_joins"), joins + (long)ARRAY_SIZE(members));
	if (FAMILY == AF_IB)
		ck_assert_mem_eq(&groups[0].ah_attr.grh.dgid, &address.sib.sib_addr,
				 sizeof(union ibv_gid));
	assert_datagram_passes(members[FIRST_DEVICE], &groups[FIRST_DEVICE], members[OTHER_DEVICE]);
	assert_datagram_passes(members[OTHER_DEVICE], &groups[OTHER_DEVICE], members[SECOND_PORT]);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		assert_ok(rdma_leave_multicast(members[i], &address.sa));
		ck_assert(!is_attached(members[i], &groups[i]));
		close_id(members[i]);
	}
}
END_TEST

START_TEST(an_ipoib_id_joins_with_the_links_qkey)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_IPOIB);
	struct rdma_ud_param group;

	create_qp(id);
	assert_ok(join(id, GROUP));
	group = take_join(id);
	ck_assert_uint_eq(group.qkey, IPOIB_QKEY);
	assert_datagram_passes(id, &group, id);
	close_id(id);
}
END_TEST

START_TEST(iwarp_has_no_groups)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);

	assert_fails(join(id, GROUP), ENOSYS);
	close_id(id);
}
END_TEST

START_TEST(leaving_detaches_a_qp_that_the_application_attached)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct rdma_ud_param group;

	assert_ok(join(id, GROUP));
	group = take_join(id);
	create_qp(id);
	assert_ok(ibv_attach_mcast(id->qp, &group.ah_attr.grh.dgid, group.ah_attr.dlid));
	assert_ok(leave(id, GROUP));
	ck_assert(!is_attached(id, &group));
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, only_a_datagram_id_with_a_device_and_no_route_joins);
	tcase_add_test(tests, bad_extended_attributes_are_refused);
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_loop_test(tests, a_member_is_attached_until_it_leaves, 0, 2);
		tcase_add_test(tests, a_send_only_member_reaches_the_others);
		tcase_add_test(tests, leaving_detaches_a_qp_that_the_application_attached);
		tcase_add_test(tests, groups_are_left_one_by_one_and_by_exact_address);
		tcase_add_test(tests, a_qp_made_after_the_join_is_not_attached);
		tcase_add_test(tests, leaving_waits_for_the_groups_event_only);
		tcase_add_test(tests, a_join_does_not_disturb_a_thread_that_waits_to_leave);
		tcase_add_test(tests, leaving_drops_an_undelivered_event);
		tcase_add_test(tests, a_synchronous_id_joins_and_is_destroyed_as_a_member);
		tcase_add_test(tests, a_synchronous_id_leaves_the_group_whose_event_it_holds);
		tcase_add_test(tests, a_failed_attach_gives_multicast_error);
	}
	if (fabric_has(FABRIC_INFINIBAND)) {
		add_for_ip_and_gid(tests, the_sa_makes_a_group_that_spans_ports);
		tcase_add_test(tests, an_ipoib_id_joins_with_the_links_qkey);
	}
	if (fabric_has(FABRIC_ROCE))
		tcase_add_test(tests, roce_has_no_ipv6_groups);
	if (fabric_has(FABRIC_IWARP))
		tcase_add_test(tests, iwarp_has_no_groups);
}

const struct test_suite multicast_suite = {
	.name = "multicast",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
