/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Random loss, of packets of one MTU. A reliable QP goes back to the packet that was lost: after a
 * round trip if a later packet makes the peer send a NAK, and otherwise after its time-out. The
 * peer would discard whatever follows the gap, so that is not sent at all.
 */
#include "sim/verbs/link.h"

#include <sys/param.h>

#include "sim/common/random.h"
#include "sim/verbs/transport.h"

/* Indexes beyond any message's packets. */
#define INDEX_OF_ACK	  0x1000000U
#define INDEX_OF_NAK	  0x2000000U
#define INDEX_OF_FOLLOWER 0x3000000U

enum {
	MOST_FOLLOWERS = 16
};

/* The draws for one request. Each depends on its packet and try alone, so it can be repeated. */
struct draws {
	struct sim_link link;
	uint64_t seed;
};

static struct draws draws_for(const struct qp *qp, struct host_pair hosts, uint64_t request)
{
	return (struct draws){ link_between(hosts), link_random(qp, hosts, request) };
}

static bool is_lost(const struct draws *draws, uint32_t index, unsigned int try)
{
	return link_loses(&draws->link, random_mix(draws->seed, (uint64_t)try << 32 | index));
}

/* The responses to a read or an atomic count as packets that follow its request. */
static uint32_t packets_of(const struct qp *qp, const struct send *send)
{
	if (qp->ibv.qp_type == IBV_QPT_UD)
		return 1;
	return packet_count(send->length, qp->attr.path_mtu) + opcode_fetches(send->opcode);
}

bool loss_takes_message(const struct qp *qp, const struct send *send, struct host_pair hosts)
{
	const struct draws draws = draws_for(qp, hosts, qp->sends.sent);

	/* On UD, `sent_part` tells the copies of a multicast apart. */
	for (uint32_t i = 0; draws.link.loss && i < packets_of(qp, send); i++)
		if (is_lost(&draws, i, qp->sends.sent_part))
			return true;
	return false;
}

static unsigned int earlier_losses(const struct qp *qp, uint32_t index)
{
	const struct lost_packet *lost = &qp->sends.lost;

	return lost->request == qp->sends.sent && lost->index == index ? lost->count : 0;
}

static void wait_for_time_out(struct qp *qp)
{
	retry_pause(qp, PAUSE_LOSS, clock_ns_after(retry_timeout_ns(qp)));
}

static void lose_packet(struct qp *qp, const struct send *send, uint32_t index)
{
	const uint32_t mtu = mtu_bytes(qp->attr.path_mtu);
	const uint32_t offset = qp->sends.sent_part;

	qp->sends.lost = (struct lost_packet){ .request = qp->sends.sent,
					       .index = index,
					       .count = (uint8_t)(earlier_losses(qp, index) + 1) };
	trace_info(NULL, "rdma-sim: QP %#x: the link loses packet %u of request %#llx",
		   qp->ibv.qp_num, index, (unsigned long long)send->wr_id);
	capture_request(qp, send, &qp->route, offset, MIN(send->length - offset, mtu), WIRE_LOST);
	wait_for_time_out(qp);
	loss_look_for_gap(qp);
}

bool loss_limit_packet(struct qp *qp, const struct send *send, struct packet *packet)
{
	const struct lost_packet *lost = &qp->sends.lost;
	const struct draws draws = draws_for(qp, qp->route.hosts, qp->sends.sent);
	const uint32_t mtu = mtu_bytes(qp->attr.path_mtu);
	const bool fetches = opcode_fetches(send->opcode);
	uint32_t first = packet->offset / mtu;
	uint32_t end = first + packet_count(packet->size, qp->attr.path_mtu);

	/* XRC's question and the early tries after an RNR NAK are the simulator's own packets. */
	if (!draws.link.loss || packet->flags & PACKET_ASKS || qp->sends.rnr_ends)
		return true;
	if (fetches) {
		first = lost->request == qp->sends.sent ? lost->index : 0;
		end = packets_of(qp, send);
	}
	for (uint32_t i = first; i < end; i++) {
		if (!is_lost(&draws, i, earlier_losses(qp, i)))
			continue;
		if (i == first || fetches) {
			lose_packet(qp, send, i);
			return false;
		}
		packet->size = (i - first) * mtu;
		break;
	}
	return true;
}

bool loss_is_final(const struct qp *qp)
{
	return qp->sends.lost.request == qp->sends.sent &&
	       qp->sends.lost.count > qp->attr.retry_cnt;
}

bool loss_takes_ack(struct qp *qp)
{
	struct send_queue *sends = &qp->sends;
	struct draws draws;

	/* The acknowledgement of a later request would cover this one too. */
	if (sends->posted > sends->completed + 1)
		return false;
	draws = draws_for(qp, qp->route.hosts, sends->completed);
	if (!is_lost(&draws, INDEX_OF_ACK, 0))
		return false;
	trace_info(NULL, "rdma-sim: QP %#x: the link loses the acknowledgement of request %#llx",
		   qp->ibv.qp_num, (unsigned long long)qp_send(qp, sends->completed)->wr_id);
	capture_ack(qp, WIRE_WAS_LOST);
	sends->lost = (struct lost_packet){ sends->completed, INDEX_OF_ACK, 1, false };
	wait_for_time_out(qp);
	return true;
}

static uint64_t count_followers(const struct qp *qp, const struct send *send)
{
	const struct lost_packet *lost = &qp->sends.lost;
	const uint64_t requests = qp->sends.posted - lost->request - 1;

	if (lost->index == INDEX_OF_ACK || (opcode_fetches(send->opcode) && !lost->index))
		return requests;
	return requests + packets_of(qp, send) - lost->index - 1;
}

/* The peer sends only one NAK for a gap. */
void loss_look_for_gap(struct qp *qp)
{
	struct lost_packet *lost = &qp->sends.lost;
	const struct send *send = qp_send(qp, lost->request);
	const struct draws draws = draws_for(qp, qp_route(qp)->hosts, lost->request);
	const uint64_t followers = MIN(count_followers(qp, send), (uint64_t)MOST_FOLLOWERS);

	if (lost->is_noticed || lost->count > 1 || qp->route.drop_reason ||
	    is_lost(&draws, INDEX_OF_NAK, lost->index))
		return;
	for (uint32_t i = 0; i < followers && !lost->is_noticed; i++)
		lost->is_noticed = !is_lost(&draws, INDEX_OF_FOLLOWER + i, lost->index);
	if (!lost->is_noticed)
		return;
	if (lost->index == INDEX_OF_ACK) {
		retry_pause(qp, PAUSE_LOSS, 0);
		return;
	}
	if (!opcode_fetches(send->opcode))
		capture_sequence_error(qp, send->psn + lost->index);
	retry_pause(qp, PAUSE_LOSS, MIN(qp->pause_ends, clock_ns_after(2 * draws.link.latency_ns)));
}

/* The peer has carried the request out, so it only acknowledges the repeated last packet. */
static bool repeat_for_ack(struct qp *qp, const struct send *send)
{
	const struct route *route = qp_route(qp);
	const struct draws draws = draws_for(qp, route->hosts, qp->sends.completed);
	const uint32_t offset = (packets_of(qp, send) - 1) * mtu_bytes(qp->attr.path_mtu);
	const unsigned int try = qp->sends.lost.count;
	const bool arrives = !route->drop_reason && !is_lost(&draws, INDEX_OF_ACK + 1, try);
	const bool is_answered = arrives && !is_lost(&draws, INDEX_OF_ACK, try);

	capture_request(qp, send, route, offset, send->length - offset,
			arrives ? WIRE_SENT : WIRE_LOST);
	if (arrives)
		capture_ack(qp, is_answered ? WIRE_SENT : WIRE_LOST);
	return is_answered;
}

bool loss_recover(struct qp *qp)
{
	struct lost_packet *lost = &qp->sends.lost;

	if (lost->index != INDEX_OF_ACK)
		return true;
	if (!lost->is_noticed && lost->count > qp->attr.retry_cnt) {
		qp_fail_send(qp, IBV_WC_RETRY_EXC_ERR,
			     "it was carried out, but the link has lost every acknowledgement");
		return false;
	}
	if (lost->is_noticed || repeat_for_ack(qp, qp_send(qp, lost->request))) {
		qp_complete_send(qp);
		return true;
	}
	lost->count++;
	wait_for_time_out(qp);
	return false;
}
