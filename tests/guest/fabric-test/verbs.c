// SPDX-License-Identifier: BSD-2-Clause
/* What the module memib does for a program that uses only verbs and its control files. */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>

#include "endpoint.h"

#define CONTROLS     "/sys/devices/memib/"
#define USE_OWN_QKEY 0x80000000
#define MANY_PAIRS   1000

static struct port *near, *far;

static void open_ports(void)
{
	near = open_port(1);
	far = open_port(3);
}

static void set(const char *path, unsigned int value)
{
	FILE *file = fopen(path, "w");

	ck_assert_ptr_nonnull(file);
	fprintf(file, "%u\n", value);
	ck_assert_int_eq(fclose(file), 0);
}

static unsigned long get(const char *path)
{
	FILE *file = fopen(path, "r");
	char text[32];

	ck_assert_ptr_nonnull(file);
	ck_assert_ptr_nonnull(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(text, NULL, 0);
}

static void expect_event(const struct port *port, enum ibv_event_type type)
{
	struct ibv_async_event event;

	ck_assert_int_eq(ibv_get_async_event(port->context, &event), 0);
	ck_assert_int_eq(event.event_type, type);
	ibv_ack_async_event(&event);
}

START_TEST(qkeys_are_checked)
{
	struct ibv_qp *from = datagram_qp(near, 0), *to = datagram_qp(far, 0);
	unsigned long drops = get(CONTROLS "counters/qkey_drops");

	ck_assert(datagram_arrives(from, to, QKEY));
	ck_assert(datagram_arrives(from, to, USE_OWN_QKEY));
	ck_assert(!datagram_arrives(from, to, QKEY + 1));
	ck_assert_uint_eq(get(CONTROLS "counters/qkey_drops"), drops + 1);
}
END_TEST

START_TEST(partitions_are_separate)
{
	struct ibv_qp *from = datagram_qp(near, 1);

	ck_assert(datagram_arrives(from, datagram_qp(far, 1), QKEY));
	ck_assert(!datagram_arrives(from, datagram_qp(far, 0), QKEY));
	for (uint16_t pkey_index = 0; pkey_index < 2; pkey_index++) {
		struct ibv_qp *a = reliable_qp(near, 1, NULL),
			      *b = reliable_qp(far, pkey_index, NULL);

		connect_qps(a, b);
		post_receive(b);
		ck_assert_int_eq(message_arrives(a, b), pkey_index == 1);
	}
}
END_TEST

START_TEST(multicast_loops_back_unless_told_not_to)
{
	struct ibv_qp *from = datagram_qp(near, 0), *beside = datagram_qp(near, 0);
	unsigned long sends = get(CONTROLS "counters/user_multicast_sends");

	set(CONTROLS "multicast_loop", 0);
	ck_assert(!multicast_arrives(from, beside));
	ck_assert(multicast_arrives(from, datagram_qp(far, 0)));
	set(CONTROLS "multicast_loop", 1);
	ck_assert(multicast_arrives(from, beside));
	ck_assert_uint_eq(get(CONTROLS "counters/user_multicast_sends"), sends + 3);
}
END_TEST

START_TEST(a_send_waits_for_its_receive)
{
	struct ibv_qp *from = reliable_qp(near, 0, NULL), *to = reliable_qp(far, 0, NULL);

	connect_qps(from, to);
	ck_assert(!message_arrives(from, to));
	post_receive(to);
	ck_assert(has_received(to));
}
END_TEST

START_TEST(a_send_to_nobody_fails)
{
	struct ibv_qp *from = reliable_qp(near, 0, NULL), *to = reliable_qp(far, 0, NULL);
	struct ibv_wc wc;

	connect_qps(from, to);
	ck_assert_int_eq(ibv_destroy_qp(to), 0);
	ck_assert(!message_arrives(from, datagram_qp(far, 0)));
	while (ibv_poll_cq(near->cq, 1, &wc) == 0)
		continue;
	ck_assert_int_eq(wc.status, IBV_WC_RETRY_EXC_ERR);
}
END_TEST

START_TEST(thousands_of_qps_share_an_srq)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_srq_attr armed = { .srq_limit = 1 };
	struct ibv_srq *srq = ibv_create_srq(far->pd, &init);

	ck_assert_ptr_nonnull(srq);
	ck_assert_int_eq(ibv_modify_srq(srq, &armed, IBV_SRQ_LIMIT), 0);
	for (int pair = 0; pair < MANY_PAIRS; pair++) {
		struct ibv_qp *from = reliable_qp(near, 0, NULL), *to = reliable_qp(far, 0, srq);

		connect_qps(from, to);
		post_receive(to);
		ck_assert(message_arrives(from, to));
	}
	expect_event(far, IBV_EVENT_SRQ_LIMIT_REACHED);
}
END_TEST

START_TEST(a_port_that_is_down_is_silent)
{
	struct ibv_qp *a = datagram_qp(near, 0), *b = datagram_qp(far, 0);

	set(CONTROLS "port3/up", 0);
	expect_event(far, IBV_EVENT_PORT_ERR);
	ck_assert(!datagram_arrives(a, b, QKEY) && !datagram_arrives(b, a, QKEY));
	set(CONTROLS "port3/up", 1);
	expect_event(far, IBV_EVENT_PORT_ACTIVE);
	ck_assert(datagram_arrives(a, b, QKEY) && datagram_arrives(b, a, QKEY));
}
END_TEST

START_TEST(a_port_needs_its_lid)
{
	struct ibv_qp *from = datagram_qp(far, 0), *to = datagram_qp(near, 0);
	const uint16_t lids[] = { 0, 77, port_lid(far) };

	for (size_t i = 0; i < sizeof(lids) / sizeof(lids[0]); i++) {
		set(CONTROLS "port3/lid", lids[i]);
		expect_event(far, IBV_EVENT_LID_CHANGE);
		ck_assert_uint_eq(port_lid(far), lids[i]);
		ck_assert_int_eq(datagram_arrives(from, to, QKEY), lids[i] != 0);
	}
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("memib");
	TCase *verbs = tcase_create("verbs");
	SRunner *runner = srunner_create(suite);
	int failed;

	tcase_add_checked_fixture(verbs, open_ports, NULL);
	tcase_set_timeout(verbs, 300);
	tcase_add_test(verbs, qkeys_are_checked);
	tcase_add_test(verbs, partitions_are_separate);
	tcase_add_test(verbs, multicast_loops_back_unless_told_not_to);
	tcase_add_test(verbs, a_send_waits_for_its_receive);
	tcase_add_test(verbs, a_send_to_nobody_fails);
	tcase_add_test(verbs, thousands_of_qps_share_an_srq);
	tcase_add_test(verbs, a_port_that_is_down_is_silent);
	tcase_add_test(verbs, a_port_needs_its_lid);
	suite_add_tcase(suite, verbs);
	srunner_run_all(runner, CK_NORMAL);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed != 0;
}
