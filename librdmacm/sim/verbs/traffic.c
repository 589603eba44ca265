/* SPDX-License-Identifier: BSD-2-Clause */
/* Passing packets between the links and the QPs. Nothing here blocks, whichever thread calls. */
#include "sim/verbs/transport.h"

#include "sim/verbs/qp.h"
#include "sim/verbs/syscalls.h"

enum {
	/* In bytes. A small share lets a polling program post receives as fast as they are used. */
	SHARE = RING_SIZE / 4,
	PACKET_COST = SHARE / 16,
	WHOLE = INT32_MAX,
	CHECKS_BEFORE_DROPPING = 10,
};

static void close_link(struct link *link, const char *why)
{
	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp)) {
		if (qp->link != link)
			continue;
		qp->link = NULL;
		qp_list_remove(&qp->waiting);
		if (qp->sends.completed == qp->sends.posted || qp->pause)
			continue;
		if (qp->ibv.qp_type == IBV_QPT_RC)
			retry_after_loss(qp, why);
		else
			retry_at_once(qp);
	}
	link_close(link);
}

/* Each gets its turn, since one that is left waiting goes to the back. */
static bool resume_senders(struct link *link)
{
	const uint32_t before = link->out.position;
	struct qp_node *node;

	while ((node = qp_list_first(&link->waiting)) && ring_reserve(&link->out, MAX_PAYLOAD)) {
		qp_list_remove(node);
		requester_run(container_of(node, struct qp, waiting));
	}
	return link->out.position != before;
}

/* Returns 1 if anything has moved, or -EPROTO. */
static int take_packets(struct link *link, int64_t share)
{
	const uint32_t before = link->in.position;
	enum service service = SERVICE_DONE;
	const void *payload;
	struct packet packet;
	bool has_moved = false;
	int ret = 0;

	while (share > 0 && !(ret = ring_peek(&link->in, &packet, &payload))) {
		if (link->is_outbound)
			requester_take_response(link, &packet, payload);
		else
			service = responder_serve(link, &packet, payload);
		if (service == SERVICE_NONSENSE)
			return -EPROTO;
		if (service == SERVICE_NO_ROOM)
			break;
		if (service == SERVICE_DONE)
			ring_consume(&link->in, &packet);
		share -= PACKET_COST + (service == SERVICE_BEGUN ? MAX_PAYLOAD : packet.size);
		has_moved = true;
	}
	/* Acknowledgements that nobody awaits may have filled the ring. */
	if (link->owes_wakeup || service == SERVICE_NO_ROOM ||
	    (link->in.position != before && ring_writer_waits(&link->in)))
		link_wake(link);
	if (has_moved)
		link->unmoved_since = 0;
	return ret == -EPROTO ? ret : has_moved;
}

static bool serve(struct link *link, int64_t share)
{
	const int ret = take_packets(link, share);

	if (ret >= 0)
		return resume_senders(link) || ret;
	explain("a peer has written nonsense to its link, and is cut off");
	close_link(link, "the peer's process has written nonsense");
	return true;
}

/* Requests are looked for first and served last, so that no reply overtakes an acknowledgement. */
static bool move(int64_t share)
{
	bool has_moved = false;
	struct link *next;

	for (struct link *link = links; link; link = link->next)
		if (link->memory && !link->is_outbound)
			ring_refresh(&link->in);
	for (struct link *link = links; link; link = next) {
		next = link->next;
		if (link->is_outbound) {
			ring_refresh(&link->in);
			has_moved |= serve(link, WHOLE);
		}
	}
	for (struct link *link = links; link; link = next) {
		next = link->next;
		if (link->memory && !link->is_outbound)
			has_moved |= serve(link, share);
	}
	return has_moved;
}

bool traffic_move(void)
{
	return move(SHARE);
}

void traffic_move_all(void)
{
	move(WHOLE);
}

static struct link *find_link(int fd)
{
	struct link *link = links;

	while (link && link->fd != fd)
		link = link->next;
	return link;
}

void traffic_hear(int fd)
{
	struct link *link = find_link(fd);

	if (!link || link_hear(link))
		return;
	/* What it sent before it went still counts. */
	if (link->memory) {
		ring_refresh(&link->in);
		take_packets(link, WHOLE);
	}
	close_link(link, "the destination QP has been destroyed, or its process has ended");
}

static bool is_behind(struct link *link)
{
	if (link->patience && ring_consumed(&link->out) == link->out.position)
		link->patience = 0;
	return link->patience;
}

void traffic_nudge_slow_peers(void)
{
	for (struct link *link = links; link; link = link->next) {
		uint32_t consumed;
		int64_t now;

		if (!is_behind(link))
			continue;
		consumed = ring_consumed(&link->out);
		now = clock_now_ns();
		if (!link->unmoved_since || consumed != link->unmoved_at) {
			link->unmoved_since = now;
			link->unmoved_at = consumed;
		} else if (now - link->unmoved_since > link->patience) {
			link_nudge(link);
			link->unmoved_since = now;
		}
	}
}

void traffic_nudge_before_sleep(void)
{
	for (struct link *link = links; link; link = link->next)
		if (link->is_one_sided && is_behind(link))
			link_nudge(link);
}

static void check_qp(struct qp *qp)
{
	/* Whoever was to serve the link may be in a signal handler. */
	if (qp->sends.silent_checks == 1)
		kernel_ring(qp->link->fd);
	if (qp->ibv.qp_type == IBV_QPT_RC) {
		retry_count_silence(qp);
	} else if (++qp->sends.silent_checks >= CHECKS_BEFORE_DROPPING) {
		qp->link->is_stalled = true;
		qp_list_remove(&qp->waiting);
		requester_run(qp);
	}
}

bool traffic_check_silence(void)
{
	bool is_waiting = false;

	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp)) {
		if (qp->sends.completed == qp->sends.posted)
			continue;
		is_waiting = true;
		if (qp->link && (qp->sends.sent > qp->sends.completed || qp->waiting.next))
			check_qp(qp);
	}
	return is_waiting;
}

void traffic_fail_removed_devices(void)
{
	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp))
		if (qp->attr.qp_state != IBV_QPS_RESET &&
		    !topology_device(view(), context_of(qp->ibv.context)->device_index))
			qp_fail(qp);
}
