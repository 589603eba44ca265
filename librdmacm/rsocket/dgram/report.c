// SPDX-License-Identifier: BSD-2-Clause
/* What rdma_stat learns of a datagram socket. */
#include "rsocket/dgram/dgram.h"

void dgram_report(struct rsock *sock)
{
	const struct dgram *dgram = dgram_of(sock);
	const struct ibv_context *device = NULL;
	const char *reason = dgram->udp_reason;
	uint64_t unread = dgram->overflow.size, pinned = 0;
	struct stat_record *record;
	const struct dgram_qp *qp;

	list_for_each(qp, &dgram->peers.qps, node) {
		unread += qp->unread_bytes;
		pinned += qp->buffers.size;
		if (!reason && qp->usable && qp->id->verbs == dgram->last_device)
			device = dgram->last_device;
	}
	if (!reason && !device)
		reason = "its RDMA device has been removed";
	rsock_report_identity(sock, sock->peer.sa.sa_family ? STAT_ESTABLISHED : STAT_UNCONNECTED,
			      device, reason);
	record = sock->record;
	record->sent = dgram->sent;
	record->received = dgram->received;
	record->udp_sent = dgram->udp_sent;
	record->udp_received = dgram->udp_received;
	record->receive_queue = unread + (dgram->udp_datagram.bytes ? dgram->udp_datagram.size : 0);
	record->pinned = pinned;
}
