// SPDX-License-Identifier: BSD-2-Clause
#include "describe.h"

#include <poll.h>
#include <stdarg.h>
#include <string.h>

#include "transcript.h"

#define NAMED(prefix, name) [prefix##name] = #name
#define LOOK_UP(names, value)                                                                  \
	((size_t)(value) < sizeof(names) / sizeof(*(names)) && (names)[value] ? (names)[value] \
									      : "?")

static const char *const statuses[] = {
	NAMED(IBV_WC_, LOC_LEN_ERR),	   NAMED(IBV_WC_, LOC_QP_OP_ERR),
	NAMED(IBV_WC_, LOC_PROT_ERR),	   NAMED(IBV_WC_, WR_FLUSH_ERR),
	NAMED(IBV_WC_, BAD_RESP_ERR),	   NAMED(IBV_WC_, LOC_ACCESS_ERR),
	NAMED(IBV_WC_, REM_INV_REQ_ERR),   NAMED(IBV_WC_, REM_ACCESS_ERR),
	NAMED(IBV_WC_, REM_OP_ERR),	   NAMED(IBV_WC_, RETRY_EXC_ERR),
	NAMED(IBV_WC_, RNR_RETRY_EXC_ERR), NAMED(IBV_WC_, REM_ABORT_ERR),
	NAMED(IBV_WC_, FATAL_ERR),	   NAMED(IBV_WC_, GENERAL_ERR),
	NAMED(IBV_WC_, MW_BIND_ERR),
};

static const char *const opcodes[] = {
	NAMED(IBV_WC_, SEND),	   NAMED(IBV_WC_, RDMA_WRITE), NAMED(IBV_WC_, RDMA_READ),
	NAMED(IBV_WC_, COMP_SWAP), NAMED(IBV_WC_, FETCH_ADD),  NAMED(IBV_WC_, BIND_MW),
	NAMED(IBV_WC_, LOCAL_INV), NAMED(IBV_WC_, RECV),       NAMED(IBV_WC_, RECV_RDMA_WITH_IMM),
};

static const char *const events[] = {
	NAMED(IBV_EVENT_, DEVICE_FATAL),      NAMED(IBV_EVENT_, PORT_ACTIVE),
	NAMED(IBV_EVENT_, PORT_ERR),	      NAMED(IBV_EVENT_, CQ_ERR),
	NAMED(IBV_EVENT_, QP_FATAL),	      NAMED(IBV_EVENT_, QP_REQ_ERR),
	NAMED(IBV_EVENT_, QP_ACCESS_ERR),     NAMED(IBV_EVENT_, COMM_EST),
	NAMED(IBV_EVENT_, SQ_DRAINED),	      NAMED(IBV_EVENT_, SRQ_ERR),
	NAMED(IBV_EVENT_, SRQ_LIMIT_REACHED), NAMED(IBV_EVENT_, QP_LAST_WQE_REACHED),
};

static const char *const states[] = {
	NAMED(IBV_QPS_, RESET), NAMED(IBV_QPS_, INIT), NAMED(IBV_QPS_, RTR), NAMED(IBV_QPS_, RTS),
	NAMED(IBV_QPS_, SQD),	NAMED(IBV_QPS_, SQE),  NAMED(IBV_QPS_, ERR),
};

void append(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text->chars + text->length, sizeof(text->chars) - text->length, format,
		  arguments);
	va_end(arguments);
	text->length = strlen(text->chars);
}

static void describe_success(const struct ibv_wc *wc, struct text *text)
{
	append(text, "%s", LOOK_UP(opcodes, wc->opcode));
	if (wc->opcode != IBV_WC_SEND && wc->opcode != IBV_WC_RDMA_WRITE &&
	    wc->opcode != IBV_WC_BIND_MW && wc->opcode != IBV_WC_LOCAL_INV)
		append(text, " len=%u", wc->byte_len);
	if (!(wc->opcode & IBV_WC_RECV))
		return;
	if (wc->wc_flags & IBV_WC_WITH_IMM)
		append(text, " imm=%x", be32toh(wc->imm_data));
	if (wc->wc_flags & IBV_WC_WITH_INV)
		append(text, " invalidating");
}

bool take_completion(struct end *end, struct text *text)
{
	struct ibv_wc wc;
	const int count = ibv_poll_cq(end->cq, 1, &wc);

	REQUIRE(count >= 0);
	if (!count)
		return false;
	end->last = wc;
	append(text, "%llu ", (unsigned long long)wc.wr_id);
	if (wc.status)
		append(text, "%s", LOOK_UP(statuses, wc.status));
	else
		describe_success(&wc, text);
	/* IBV_WC_GRH means nothing on a connection. */
	if (!wc.status && end->shape.datagrams && wc.opcode == IBV_WC_RECV &&
	    (wc.wc_flags & IBV_WC_GRH))
		append(text, " grh");
	if (end->qp && wc.qp_num != end->qp->qp_num)
		append(text, " of another QP");
	return true;
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

static bool is_about(const struct ibv_async_event *event, const struct end *end)
{
	switch (event->event_type) {
	case IBV_EVENT_DEVICE_FATAL:
		return true;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
		return event->element.port_num == PORT;
	case IBV_EVENT_CQ_ERR:
		return event->element.cq == end->cq;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return event->element.srq == end->srq;
	default:
		return event->element.qp == end->qp;
	}
}

bool take_event(struct end *end, struct text *text)
{
	struct ibv_async_event event;

	while (is_readable(end->context->async_fd)) {
		REQUIRE(ibv_get_async_event(end->context, &event) == 0);
		ibv_ack_async_event(&event);
		/* A port that has just come up may still be getting its addresses. */
		if (event.event_type == IBV_EVENT_GID_CHANGE)
			continue;
		append(text, "%s%s", LOOK_UP(events, event.event_type),
		       is_about(&event, end) ? "" : " of another object");
		return true;
	}
	return false;
}

bool take_notification(struct end *end, struct text *text)
{
	struct ibv_cq *cq;
	void *context;

	if (!is_readable(end->channel->fd))
		return false;
	REQUIRE(ibv_get_cq_event(end->channel, &cq, &context) == 0);
	ibv_ack_cq_events(cq, 1);
	append(text, "%s", cq == end->cq && context == end ? "CQ" : "another CQ");
	return true;
}

const char *state_name(const struct end *end)
{
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr attr;

	REQUIRE(ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &created) == 0);
	return LOOK_UP(states, attr.qp_state);
}
