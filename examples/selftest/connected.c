// SPDX-License-Identifier: BSD-2-Clause
/* The checks of RC and XRC. The connecting side always sends first, as iWARP requires. */
#include <endian.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "../address.h"
#include "../cli.h"
#include "side.h"

#define GUARD_BYTE 0xa5
#define MAX_SRQN   0xffffff
/* The connection protocol has room for only this much of a vendor's id. */
#define VENDOR_MASK 0xffffff

static const uint32_t sizes[] = { 1, 4099, LARGEST_MESSAGE };

static void clear_target(struct side *side, uint32_t size)
{
	memset(side->in, GUARD_BYTE, size + GUARD_SIZE);
}

static void verify_target(const struct side *side, uint32_t size)
{
	verify_message(side, side->in, size);
	for (size_t i = size; i < size + GUARD_SIZE; i++) {
		if (side->in[i] != GUARD_BYTE)
			fail_with("byte %zu has changed, past the end of %u bytes", i, size);
	}
}

static void expect_length(struct side *side, uint32_t size)
{
	const uint32_t length = await_receive(side).byte_len;

	if (length != size)
		fail_with("%u bytes came instead of %u", length, size);
}

/* Does @request from one side to the other. A write is followed by a send, which announces it. */
static void push(struct side *side, bool from_listener, struct ibv_send_wr request, uint32_t size)
{
	const bool is_write = request.opcode == IBV_WR_RDMA_WRITE;

	if (side->is_listener == from_listener) {
		attempt_step(is_write ? "write to the other side's memory" : "send a message");
		fill_message(side, side->out, size);
		await_other_side(side);
		perform(side, request, side->out, size);
		if (is_write)
			perform(side, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, NULL, 0);
	} else {
		attempt_step(is_write ? "receive a write" : "receive a message");
		clear_target(side, size);
		post_receive(side);
		await_other_side(side);
		expect_length(side, is_write ? 0 : size);
		verify_target(side, size);
	}
}

static void push_both_ways(struct side *side, struct ibv_send_wr request)
{
	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		push(side, false, request, sizes[i]);
		push(side, true, request, sizes[i]);
	}
}

static void send_and_close(struct side *side)
{
	push_both_ways(side, (struct ibv_send_wr){ .opcode = IBV_WR_SEND });
	close_side(side);
}

void check_sends(struct side *side)
{
	connect_sides(side);
	send_and_close(side);
}

static struct ibv_send_wr one_sided(struct side *side, enum ibv_wr_opcode opcode,
				    const uint8_t *exposed)
{
	struct ibv_send_wr request = { .opcode = opcode };

	attempt_step("learn where the other side's memory is");
	request.wr.rdma.remote_addr = exchange(side, (uintptr_t)exposed, UINT64_MAX);
	request.wr.rdma.rkey = (uint32_t)exchange(side, side->mr->rkey, UINT32_MAX);
	return request;
}

void check_writes(struct side *side)
{
	connect_sides(side);
	push_both_ways(side, one_sided(side, IBV_WR_RDMA_WRITE, side->in));
	close_side(side);
}

void check_reads(struct side *side)
{
	struct ibv_send_wr request;

	connect_sides(side);
	request = one_sided(side, IBV_WR_RDMA_READ, side->out);
	attempt_step("read the other side's memory");
	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		fill_message(side, side->out, sizes[i]);
		clear_target(side, sizes[i]);
		await_other_side(side);
		if (side->is_listener)
			await_other_side(side);
		perform(side, request, side->in, sizes[i]);
		verify_target(side, sizes[i]);
		if (!side->is_listener)
			await_other_side(side);
		await_other_side(side);
	}
	close_side(side);
}

/* Only rdma_create_ep() makes an id for XRC, or one on a given route. */
static void create_endpoint(struct side *side, struct rdma_addrinfo *entry)
{
	attempt_step(side->is_listener ? "bind to the address"
				       : "resolve the address and the route");
	side->channel = rdma_create_event_channel();
	attempt_check(!side->channel);
	attempt_check(rdma_create_ep(&side->id, entry, NULL, NULL));
	attempt_check(rdma_migrate_id(side->id, side->channel));
}

static struct rdma_addrinfo *ask_ibacm(struct side *side)
{
	struct rdma_addrinfo hints = {
		.ai_family = side->own.any.sa_family,
		.ai_qp_type = IBV_QPT_RC,
		.ai_port_space = RDMA_PS_TCP,
		.ai_src_addr = &side->own.any,
		.ai_src_len = address_size(&side->own),
		.ai_dst_addr = &side->other.any,
		.ai_dst_len = address_size(&side->other),
	};
	struct rdma_addrinfo *list;
	int code;

	attempt_step("get a route from ibacm");
	code = rdma_getaddrinfo(NULL, NULL, &hints, &list);
	attempt_check(code == -1 || code == EAI_SYSTEM);
	if (code)
		fail_with("%s", gai_strerror(code));
	if (!list->ai_route_len || list->ai_flags & RAI_LOCAL_ROUTE)
		fail_with("it gave none for %s; see its log", address_host(&side->other.any).text);
	return list;
}

void check_ibacm(struct side *side)
{
	const struct ibacm *ibacm = &side->run->ibacm;

	attempt_step("use ibacm");
	if (ibacm->state != IBACM_ANSWERING)
		fail_with("cannot %s: %s", ibacm->attempt.step, ibacm->attempt.cause);
	if (side->is_listener) {
		find_other_side(side);
		await_request(side);
	} else {
		struct rdma_addrinfo *list;

		share_port(side, 0);
		list = ask_ibacm(side);
		create_endpoint(side, list);
		rdma_freeaddrinfo(list);
	}
	create_qp(side);
	establish(side);
	send_and_close(side);
}

static uint32_t create_srq(struct side *side)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	uint32_t number;

	attempt_step("create an XRC SRQ");
	attempt_check(rdma_create_srq(side->id, NULL, &attr));
	attempt_check(rdma_seterrno(ibv_get_srq_num(side->id->srq, &number)));
	return number;
}

void check_xrc(struct side *side)
{
	struct ibv_send_wr request = { .opcode = IBV_WR_SEND };
	struct rdma_addrinfo entry = {
		.ai_flags = side->is_listener ? RAI_PASSIVE : 0,
		.ai_family = side->own.any.sa_family,
		.ai_port_space = RDMA_PS_IB,
		.ai_src_addr = &side->own.any,
		.ai_src_len = address_size(&side->own),
	};
	uint32_t srq_number = 0;

	side->space = RDMA_PS_IB;
	side->qp_type = entry.ai_qp_type = side->is_listener ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND;
	set_address_port(&side->own, side->space, 0);
	if (side->is_listener) {
		create_endpoint(side, &entry);
		start_listening(side);
		await_request(side);
		srq_number = create_srq(side);
	} else {
		share_port(side, 0);
		entry.ai_dst_addr = &side->other.any;
		entry.ai_dst_len = address_size(&side->other);
		create_endpoint(side, &entry);
	}
	create_qp(side);
	establish(side);
	request.qp_type.xrc.remote_srqn = (uint32_t)exchange(side, srq_number, MAX_SRQN);
	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
		push(side, false, request, sizes[i]);
	close_side(side);
}

/* The vendor and the options of the id's QP, in one number. */
static uint64_t query_ece(struct side *side)
{
	struct ibv_ece ece = { 0 };

	attempt_step("query the QP's ECE options");
	attempt_check(rdma_seterrno(ibv_query_ece(side->id->qp, &ece)) && errno != EOPNOTSUPP);
	return (uint64_t)(ece.vendor_id & VENDOR_MASK) << 32 | ece.options;
}

/* Only a QP can tell whether the device has ECE. */
static void require_ece(struct side *side)
{
	struct side trial = *side;

	bind_id(&trial);
	create_qp(&trial);
	if (!(query_ece(&trial) >> 32))
		skip(side, "the device has no ECE");
	await_other_side(side);
}

static void verify_offer(struct side *side, uint64_t offer)
{
	struct ibv_ece ece;

	attempt_step("receive the ECE options");
	attempt_check(rdma_get_remote_ece(side->id, &ece));
	if (ece.vendor_id != offer >> 32)
		fail_with("ECE options of vendor %#x came, but those of %#x were offered",
			  ece.vendor_id, (uint32_t)(offer >> 32));
}

/* A device may change a QP's options in each transition, so only the vendor is compared. */
void check_ece(struct side *side)
{
	uint64_t own, other;

	require_ece(side);
	find_other_side(side);
	if (side->is_listener) {
		const uint64_t offer = hear(side, UINT64_MAX);

		await_request(side);
		verify_offer(side, offer);
	}
	create_qp(side);
	if (!side->is_listener)
		tell(side, query_ece(side));
	establish(side);
	own = query_ece(side);
	other = exchange(side, own, UINT64_MAX);
	set_fact(side->remark, "vendor %#x, options %#x and %#x", (uint32_t)(own >> 32),
		 (uint32_t)own, (uint32_t)other);
	send_and_close(side);
}
