/* SPDX-License-Identifier: BSD-2-Clause */
/* When a reliable QP tries again, and when it gives up. */
#include "sim/verbs/transport.h"

#include <stdio.h>
#include <sys/param.h>

#include "sim/verbs/link.h"

#define RNR_WITHOUT_END 7
#define FIRST_PROBE_NS	(50 * NS_PER_US)
#define LAST_PROBE_NS	(20 * NS_PER_MS)
/* How long a request waits for a receive, or for a stopped peer, before that is traced. */
#define RNR_REPORT_NS	(500 * NS_PER_MS)
#define STALL_REPORT_NS (5 * NS_PER_S)

static struct list paused;
static int64_t next_deadline = NEVER;

void retry_pause(struct qp *qp, enum pause pause, int64_t time)
{
	if (pause >= PAUSE_TIMEOUT)
		qp_rewind(qp);
	qp->pause = pause;
	qp->pause_ends = time;
	qp_list_add(&paused, &qp->paused);
	next_deadline = MIN(next_deadline, time);
}

void retry_at_once(struct qp *qp)
{
	retry_pause(qp, PAUSE_BRIEF, 0);
}

int64_t retry_timeout_ns(const struct qp *qp)
{
	return qp->attr.timeout ? INT64_C(4096) << qp->attr.timeout : NEVER;
}

void retry_after_loss(struct qp *qp, const char *why)
{
	if (!qp->sends.retries)
		trace_info(NULL, "rdma-sim: QP %#x: a request is lost: %s", qp->ibv.qp_num, why);
	snprintf(qp->loss, sizeof(qp->loss), "%s", why);
	qp->sends.rnr_ends = 0;
	retry_pause(qp, PAUSE_TIMEOUT, clock_ns_after(retry_timeout_ns(qp)));
}

bool retry_is_outlasted(const struct qp *qp, int64_t round_trip_ns)
{
	return round_trip_ns / (qp->attr.retry_cnt + 1) > retry_timeout_ns(qp);
}

void retry_in_vain(struct qp *qp, const char *why)
{
	snprintf(qp->loss, sizeof(qp->loss), "%s", why);
	qp->sends.retries = qp->attr.retry_cnt;
	retry_pause(qp, PAUSE_TIMEOUT,
		    clock_ns_after((qp->attr.retry_cnt + 1) * retry_timeout_ns(qp)));
}

/* InfiniBand's table: 0.01 ms, 0.02, 0.03, 0.04, 0.06, 0.08 and so on, with 0 as the longest. */
static int64_t rnr_timer_ns(unsigned int timer)
{
	const unsigned int step = timer % 32 ? timer % 32 : 32;

	return 10 * NS_PER_US * (step == 1 ? 1 : (2 + step % 2) << (step / 2 - 1));
}

/*
 * A receiver that shares a CPU with its sender runs out of receives far more often than on a real
 * fabric. So the request is also retried before the RNR timer expires, and those tries do not
 * count.
 */
void retry_after_rnr(struct qp *qp, unsigned int timer)
{
	struct send_queue *sends = &qp->sends;
	const int64_t now = clock_now_ns();

	if (!sends->rnr_ends) {
		trace_info(NULL, "rdma-sim: QP %#x: the peer has no receive posted",
			   qp->ibv.qp_num);
		sends->probe_gap = FIRST_PROBE_NS;
		sends->rnr_report = now + RNR_REPORT_NS;
	}
	if (now >= sends->rnr_report && qp->attr.rnr_retry == RNR_WITHOUT_END) {
		sends->rnr_report = NEVER;
		qp_trace(qp,
			 "request %#llx is stuck: QP %#x has no receive posted, and rnr_retry 7 "
			 "retries for ever",
			 (unsigned long long)qp_send(qp, sends->completed)->wr_id,
			 qp->attr.dest_qp_num);
	}
	if (now >= sends->rnr_ends) {
		if (qp->attr.rnr_retry != RNR_WITHOUT_END &&
		    sends->rnr_retries++ >= qp->attr.rnr_retry) {
			qp_fail_send(qp, IBV_WC_RNR_RETRY_EXC_ERR,
				     "the peer has no receive posted, and rnr_retry is used up");
			return;
		}
		sends->rnr_ends = now + rnr_timer_ns(timer);
	}
	sends->retries = 0;
	retry_pause(qp, PAUSE_RNR,
		    qp->attr.rnr_retry == RNR_WITHOUT_END
			    ? now + sends->probe_gap
			    : MIN(now + sends->probe_gap, sends->rnr_ends));
	sends->probe_gap = MIN(2 * sends->probe_gap, LAST_PROBE_NS);
}

int64_t retry_next_deadline(void)
{
	return next_deadline;
}

static bool may_go_on(struct qp *qp)
{
	char why[sizeof(qp->loss) + 64];

	if (qp->pause == PAUSE_LOSS)
		return loss_recover(qp);
	if (qp->pause != PAUSE_TIMEOUT || qp->sends.retries++ < qp->attr.retry_cnt)
		return true;
	snprintf(why, sizeof(why), "no answer after %u retries: %s", qp->attr.retry_cnt, qp->loss);
	qp_fail_send(qp, IBV_WC_RETRY_EXC_ERR, why);
	return false;
}

void retry_end_pauses(void (*resume)(struct qp *qp))
{
	const int64_t now = clock_now_ns();
	struct list due = { 0 };
	struct qp *qp, *next;

	if (now < next_deadline)
		return;
	next_deadline = NEVER;
	list_for_each_safe(qp, next, &paused, paused.node) {
		if (qp->pause_ends <= now)
			qp_list_add(&due, &qp->paused);
		else
			next_deadline = MIN(next_deadline, qp->pause_ends);
	}
	while ((qp = list_entry(due.first, struct qp, paused.node))) {
		qp_list_remove(&qp->paused);
		if (may_go_on(qp)) {
			qp->pause = PAUSE_NONE;
			resume(qp);
		}
	}
}

/*
 * A device answers even while its process is stopped, so the request fails only if its route is
 * gone. This counts checks, because time also passes while this process is stopped.
 */
void retry_count_stall(struct qp *qp)
{
	const int64_t stall_ns = (int64_t)++qp->sends.stalled_checks * STALL_CHECK_NS;
	const char *loss = qp_route(qp)->drop_reason;

	if (loss && stall_ns / (qp->attr.retry_cnt + 1) > retry_timeout_ns(qp))
		qp_fail_send(qp, IBV_WC_RETRY_EXC_ERR, loss);
	else if (stall_ns == STALL_REPORT_NS && !qp->shm->transit_ns)
		qp_trace(qp, "request %#llx waits, since the peer's process is stopped or stuck",
			 (unsigned long long)qp_send(qp, qp->sends.completed)->wr_id);
}

void retry_forget(void)
{
	qp_list_forget(&paused);
	next_deadline = NEVER;
}
