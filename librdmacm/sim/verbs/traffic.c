/* SPDX-License-Identifier: BSD-2-Clause */
/* Passing packets between channels and QPs. Nothing here blocks, so any thread may call it. */
#include "sim/verbs/transport.h"

#include "sim/verbs/link.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/syscalls.h"

enum {
	/*
	 * Bytes served per channel and pass. A small share lets a polling program repost its
	 * receives.
	 */
	SHARE = RING_SIZE / 4,
	PACKET_COST = SHARE / 16,
	WHOLE = INT32_MAX,
	CHECKS_BEFORE_DROPPING = 10,
};

static void close_channel(struct shm_channel *shm, const char *why)
{
	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp)) {
		if (qp->shm != shm)
			continue;
		qp->shm = NULL;
		qp_list_remove(&qp->waiting);
		if (qp->sends.completed == qp->sends.posted || qp->pause >= PAUSE_TIMEOUT)
			continue;
		if (qp_is_reliable(qp))
			retry_after_loss(qp, why);
		else
			retry_at_once(qp);
	}
	shm_close(shm);
}

/* Resumes waiting QPs fairly: one that must wait again goes to the back of the list. */
static bool resume_senders(struct shm_channel *shm)
{
	const uint32_t before = shm->out.position;
	struct qp *qp;

	while ((qp = list_entry(shm->waiting.first, struct qp, waiting.node)) &&
	       ring_reserve(&shm->out, MAX_PAYLOAD + sizeof(struct packet))) {
		qp_list_remove(&qp->waiting);
		requester_run(qp);
	}
	return shm->out.position != before;
}

/* Returns 1 after any progress, 0 after none, or -EPROTO. */
static int take_packets(struct shm_channel *shm, int64_t share)
{
	const uint32_t before = shm->in.position;
	enum service service = SERVICE_DONE;
	const void *payload;
	struct packet packet;
	bool progressed = false;
	int ret = 0;

	while (share > 0 && !(ret = arrival_peek(shm, &packet, &payload))) {
		if (shm->is_outbound)
			completer_take_response(shm, &packet, payload);
		else
			service = responder_serve(shm, &packet, payload);
		if (service == SERVICE_MALFORMED)
			return -EPROTO;
		if (service == SERVICE_NO_ROOM)
			break;
		if (service == SERVICE_DONE)
			ring_consume(shm->front, &packet);
		share -= PACKET_COST + (service == SERVICE_BEGUN ? MAX_PAYLOAD : packet.size);
		progressed = true;
	}
	/*
	 * Also wake the peer if our ring is full, perhaps of acknowledgements that it does not
	 * await.
	 */
	if (shm->needs_wakeup || service == SERVICE_NO_ROOM ||
	    (shm->in.position != before && ring_writer_waits(&shm->in)))
		shm_wake(shm);
	if (progressed)
		shm->idle_since = 0;
	return ret == -EPROTO ? ret : progressed;
}

/* Serves what the peer sent before it closed. The channel lasts until all of that has arrived. */
static bool serve_last_packets(struct shm_channel *shm)
{
	int ret = 0;

	shm->awaits_arrival = false;
	if (shm->memory) {
		ring_refresh(&shm->in);
		ret = take_packets(shm, WHOLE);
	}
	if (shm->awaits_arrival) {
		shm_hang_up(shm);
		return ret > 0;
	}
	close_channel(shm, "the destination QP has been destroyed, or its process has ended");
	return true;
}

static bool serve(struct shm_channel *shm, int64_t share)
{
	int ret;

	if (unlikely(shm->fd < 0))
		return serve_last_packets(shm);
	ret = take_packets(shm, share);
	if (ret >= 0)
		return resume_senders(shm) || ret;
	verbs_trace("a peer has written nonsense to its channel, and is cut off");
	close_channel(shm, "the peer's process has written nonsense");
	return true;
}

/* Requests are noted first but served last, so that no reply overtakes an acknowledgement. */
static bool progress(int64_t share)
{
	bool progressed = false;
	struct shm_channel *shm, *next;

	arrivals = (struct arrivals){ .next = NEVER };
	list_for_each(shm, &shm_channels, node)
		if (shm->memory && !shm->is_outbound)
			ring_refresh(&shm->in);
	list_for_each_safe(shm, next, &shm_channels, node) {
		if (shm->is_outbound) {
			ring_refresh(&shm->in);
			progressed |= serve(shm, WHOLE);
		}
	}
	list_for_each_safe(shm, next, &shm_channels, node)
		if (shm->memory && !shm->is_outbound)
			progressed |= serve(shm, share);
	return progressed;
}

bool traffic_progress(void)
{
	return progress(SHARE);
}

void traffic_progress_all(void)
{
	progress(WHOLE);
}

static struct shm_channel *find_channel(int fd)
{
	struct shm_channel *shm;

	list_for_each(shm, &shm_channels, node)
		if (shm->fd == fd)
			return shm;
	return NULL;
}

void traffic_handle_socket(int fd)
{
	struct shm_channel *shm = find_channel(fd);

	if (shm && !shm_read_socket(shm))
		serve_last_packets(shm);
}

static bool is_behind(struct shm_channel *shm)
{
	if (shm->poll_timeout_ns && ring_consumed(&shm->out) == shm->out.position)
		shm->poll_timeout_ns = 0;
	return shm->poll_timeout_ns;
}

void traffic_wake_slow_peers(void)
{
	struct shm_channel *shm;

	list_for_each(shm, &shm_channels, node) {
		uint32_t consumed;
		int64_t now;

		if (!is_behind(shm))
			continue;
		consumed = ring_consumed(&shm->out);
		now = clock_now_ns();
		if (!shm->idle_since || consumed != shm->idle_position) {
			shm->idle_since = now;
			shm->idle_position = consumed;
		} else if (now - shm->idle_since > shm->poll_timeout_ns) {
			shm_wake_if_polling(shm);
			shm->idle_since = now;
		}
	}
}

void traffic_wake_before_sleep(void)
{
	struct shm_channel *shm;

	list_for_each(shm, &shm_channels, node)
		if (shm->is_one_sided && is_behind(shm))
			shm_wake_if_polling(shm);
}

static void check_qp(struct qp *qp)
{
	/* Wake the peer's engine thread, in case its waiting thread is in a signal handler. */
	if (qp->sends.stalled_checks == 1)
		raw_wake(qp->shm->fd);
	if (qp_is_reliable(qp)) {
		retry_count_stall(qp);
	} else if (++qp->sends.stalled_checks >= CHECKS_BEFORE_DROPPING) {
		qp->shm->is_stalled = true;
		qp_list_remove(&qp->waiting);
		requester_run(qp);
	}
}

bool traffic_check_stalls(void)
{
	bool is_waiting = false;

	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp)) {
		if (qp->sends.completed == qp->sends.posted)
			continue;
		is_waiting = true;
		if (qp->shm && qp->pause != PAUSE_LOSS &&
		    (qp->sends.sent > qp->sends.completed || qp->waiting.list))
			check_qp(qp);
	}
	return is_waiting;
}

void traffic_fail_removed_devices(void)
{
	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp))
		if (qp->attr.qp_state != IBV_QPS_RESET &&
		    !topology_device(current_topology(), context_of(qp->ibv.context)->device_index))
			qp_fail(qp);
}
