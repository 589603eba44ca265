// SPDX-License-Identifier: BSD-2-Clause
/* What rdma_stat learns of a stream. The fast paths leave that to the next general call or tick. */
#include "rsocket/stream/stream.h"

static enum stat_state connection_state(const struct stream *stream)
{
	if (stream_is_over(stream))
		return STAT_CLOSE;
	if (stream->flow.finished)
		return STAT_CLOSE_WAIT;
	if (stream->write_shut || stream->sock.closed)
		return stream->unsent.size ? STAT_FIN_WAIT1 : STAT_FIN_WAIT2;
	return STAT_ESTABLISHED;
}

static enum stat_state state_of(const struct stream *stream)
{
	switch (stream->state) {
	case STREAM_CONNECTED:
		return connection_state(stream);
	case STREAM_LISTENING:
		return STAT_LISTEN;
	case STREAM_CONNECTING:
		return STAT_SYN_SENT;
	case STREAM_REQUESTED:
		return STAT_SYN_RECV;
	case STREAM_IDLE:
		return STAT_UNCONNECTED;
	default:
		return STAT_CLOSE;
	}
}

/* While a stream connects, the CM thread may be setting its id's device. */
static const struct ibv_context *device_of(const struct stream *stream)
{
	if (stream->qp.pd)
		return stream->qp.pd->context;
	return stream->state == STREAM_LISTENING && stream->id ? stream->id->verbs : NULL;
}

void stream_report(struct rsock *sock)
{
	const struct stream *stream = stream_of(sock);
	const struct stream_qp *qp = &stream->qp;
	const enum stat_state state = state_of(stream);
	struct stat_record *record;

	/* An established stream's addresses and device do not change. */
	if (state != STAT_ESTABLISHED || sock->record->identity.state != state)
		rsock_report_identity(sock, state, device_of(stream), NULL);
	record = sock->record;
	record->sent = stream->flow.bytes_sent + stream->iomaps.bytes_written;
	record->received = stream_read_position(stream);
	record->send_queue = stream->unsent.size;
	record->receive_queue = stream->state == STREAM_LISTENING ? stream->backlog.complete.count
								  : stream_unread(stream);
	record->pinned = qp->memory.size + qp->large_receive_ring.size + qp->large_send_ring.size +
			 qp->former_receive_ring.size + qp->former_send_ring.size +
			 stream->iomaps.pinned;
}
