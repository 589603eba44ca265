// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/dgram/dgram.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/fd.h"
#include "common/trace.h"
#include "common/verbs.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/dgram_wire.h"

enum {
	RECEIVE_SIZE = sizeof(struct ibv_grh) + DGRAM_PACKET_SIZE,
	BATCH = 16,
	/* UD has no flow control, so a burst needs as many buffers as UDP holds short datagrams. */
	BURST_RECEIVES = 256,
};

static void fall_back_to_udp(struct dgram_qp *qp, const char *cause)
{
	if (qp->usable)
		trace_error(qp->id, "datagrams from %s go by UDP from now on: %s",
			    sockaddr_format(&qp->addr.sa).text, cause);
	qp->usable = false;
}

static void post_receive(struct dgram_qp *qp, uint32_t index)
{
	struct ibv_sge sge = region_sge(&qp->buffers, (size_t)index * RECEIVE_SIZE, RECEIVE_SIZE);
	struct ibv_recv_wr request = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	if (qp->usable && ibv_post_recv(qp->id->qp, &request, &refused))
		fall_back_to_udp(qp, "the QP refuses receives");
}

static size_t size_of_buffers(uint32_t receives, uint32_t sends)
{
	return (size_t)receives * RECEIVE_SIZE + (size_t)sends * DGRAM_PACKET_SIZE;
}

static int open_buffers(struct dgram_qp *qp, const struct sizes *sizes)
{
	struct ibv_device_attr device;
	const int ret = verbs_error(ibv_query_device(qp->id->verbs, &device));
	uint32_t most, for_burst;
	size_t size;

	if (ret)
		return ret;
	most = (uint32_t)MAX(MIN(device.max_qp_wr, device.max_cqe / 2), 2);
	qp->sends = MIN(MIN(sizes->send_queue, sizes->send_buffer / DGRAM_PACKET_SIZE), most);
	most = MIN(sizes->receive_queue, most);
	qp->receives = MIN(sizes->receive_buffer / DGRAM_PACKET_SIZE, most);
	for_burst = sizes->has_own_receive_buffer ? 0 : MIN(BURST_RECEIVES, most);
	size = size_of_buffers(for_burst, qp->sends);
	if (for_burst > qp->receives &&
	    region_open_optional(&qp->buffers, qp->id->pd, size, size - 1, 0)) {
		qp->receives = for_burst;
		return 0;
	}
	return region_open(&qp->buffers, qp->id->pd, size_of_buffers(qp->receives, qp->sends), 0);
}

static int create_queues(struct dgram_qp *qp)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_UD,
		.cap = { .max_send_wr = qp->sends,
			 .max_recv_wr = qp->receives,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
	};

	qp->channel = comp_channel_create(qp->id->verbs);
	if (qp->channel)
		qp->cq = verbs_create_cq(qp->id->verbs, (int)(qp->sends + qp->receives), NULL,
					 qp->channel);
	attr.send_cq = attr.recv_cq = qp->cq;
	if (!qp->cq)
		return creation_error();
	while (rdma_create_qp(qp->id, NULL, &attr)) {
		if (errno == ENOMEM || qp->sends <= SHORT_SEND_QUEUE)
			return creation_error();
		attr.cap.max_send_wr = qp->sends /= 2;
	}
	qp->arrivals = calloc(qp->receives, sizeof(*qp->arrivals));
	return qp->arrivals ? 0 : -ENOMEM;
}

static int bind_to_port(struct dgram_qp *qp, struct rsock *sock)
{
	int ret;

	if (!sockaddr_is_specific(&qp->addr))
		return -ENODEV;
	ret = cm_thread_create_id(sock, RDMA_PS_UDP, &qp->id);
	if (ret)
		return ret;
	if (rdma_bind_addr(qp->id, &qp->addr.sa))
		return last_error();
	if (!qp->id->verbs || qp->id->verbs->device->transport_type != IBV_TRANSPORT_IB)
		return -ENODEV;
	return cm_thread_start();
}

static int listen_for_events(struct dgram_qp *qp, const struct rsock *sock)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.u64 = (uintptr_t)qp };
	int ret = fd_set_nonblocking(qp->channel->fd, true);

	if (ret)
		return ret;
	ret = verbs_error(ibv_req_notify_cq(qp->cq, 0));
	if (ret)
		return ret;
	return epoll_ctl(sock->wake_fd, EPOLL_CTL_ADD, qp->channel->fd, &event) ? last_error() : 0;
}

static int set_up(struct dgram_qp *qp, struct rsock *sock)
{
	int ret = bind_to_port(qp, sock);

	if (ret)
		return ret;
	ret = open_buffers(qp, &sock->sizes);
	if (ret)
		return ret;
	ret = create_queues(qp);
	return ret ? ret : listen_for_events(qp, sock);
}

static void release(struct dgram_qp *qp)
{
	if (qp->id)
		rdma_destroy_qp(qp->id);
	region_close(&qp->buffers);
	if (qp->cq)
		ibv_destroy_cq(qp->cq);
	if (qp->channel)
		ibv_destroy_comp_channel(qp->channel);
	if (qp->id)
		rdma_destroy_id(qp->id);
	free(qp->arrivals);
	*qp = (struct dgram_qp){ .node = qp->node, .addr = qp->addr };
}

struct dgram_qp *dgram_qp_open(struct rsock *sock, const union sockaddr_any *addr)
{
	struct dgram_qp *qp = calloc(1, sizeof(*qp));
	int ret;

	if (!qp)
		return NULL;
	qp->addr = *addr;
	sockaddr_set_port(&qp->addr, 0);
	ret = set_up(qp, sock);
	if (ret) {
		trace(ret == -ENODEV ? TRACE_INFO : TRACE_ERROR, qp->id,
		      "datagrams from %s go by UDP: %s", sockaddr_format(&qp->addr.sa).text,
		      ret == -ENODEV ? "no InfiniBand or RoCE port has it" : trace_result(ret));
		release(qp);
		return qp;
	}
	qp->usable = true;
	for (uint32_t i = 0; i < qp->receives; i++)
		post_receive(qp, i);
	return qp;
}

void dgram_qp_close(struct dgram_qp *qp)
{
	release(qp);
	free(qp);
}

uint32_t dgram_qp_number(const struct dgram_qp *qp)
{
	return qp && qp->usable ? qp->id->qp->qp_num : 0;
}

void dgram_qp_rearm(struct dgram_qp *qp)
{
	if (!comp_channel_take_event(qp->channel) && ibv_req_notify_cq(qp->cq, 0))
		fall_back_to_udp(qp, "the CQ refuses to notify");
}

static struct datagram *take_arrival(struct dgram_qp *qp, const struct ibv_wc *wc)
{
	const uint32_t index = (qp->first_unread + qp->unread++) % qp->receives;
	const uint8_t *packet =
		qp->buffers.bytes + (size_t)index * RECEIVE_SIZE + sizeof(struct ibv_grh);
	const size_t size = MAX(wc->byte_len, sizeof(struct ibv_grh)) - sizeof(struct ibv_grh);
	struct datagram *datagram = &qp->arrivals[index];
	const int header = ud_header_parse(packet, size, &datagram->from);

	datagram->bytes = NULL;
	if (header < 0 || datagram->from.sa.sa_family != qp->addr.sa.sa_family)
		return datagram;
	if (qp->addr.sa.sa_family == AF_INET6 &&
	    IN6_IS_ADDR_LINKLOCAL(&datagram->from.in6.sin6_addr))
		datagram->from.in6.sin6_scope_id = qp->addr.in6.sin6_scope_id;
	datagram->bytes = packet + header;
	datagram->size = size - (size_t)header;
	datagram->qp_num = wc->src_qp;
	return datagram;
}

static void drop_first(struct dgram_qp *qp)
{
	const struct datagram *first = &qp->arrivals[qp->first_unread];

	qp->unread_bytes -= first->bytes ? first->size : 0;
	post_receive(qp, qp->first_unread);
	qp->first_unread = (qp->first_unread + 1) % qp->receives;
	qp->unread--;
}

static void skip_dropped(struct dgram_qp *qp)
{
	while (qp->unread && !qp->arrivals[qp->first_unread].bytes)
		drop_first(qp);
}

void dgram_qp_poll(struct dgram_qp *qp, struct rsock *sock,
		   void (*filter)(struct rsock *sock, struct datagram *datagram))
{
	struct ibv_wc completions[BATCH];
	int count = BATCH;

	while (qp->usable && count == BATCH) {
		count = ibv_poll_cq(qp->cq, BATCH, completions);
		if (count < 0)
			fall_back_to_udp(qp, "the CQ has failed");
		for (int i = 0; i < count && qp->usable; i++) {
			const struct ibv_wc *wc = &completions[i];
			struct datagram *datagram = NULL;

			if (wc->status)
				fall_back_to_udp(qp, ibv_wc_status_str(wc->status));
			else if (wc->opcode & IBV_WC_RECV)
				datagram = take_arrival(qp, wc);
			else
				qp->completed = wc->wr_id;
			if (datagram && datagram->bytes)
				filter(sock, datagram);
			qp->unread_bytes += datagram && datagram->bytes ? datagram->size : 0;
			rsock_mark_changed(sock, 0);
		}
	}
	skip_dropped(qp);
}

const struct datagram *dgram_qp_peek(const struct dgram_qp *qp)
{
	return qp->unread ? &qp->arrivals[qp->first_unread] : NULL;
}

void dgram_qp_consume(struct dgram_qp *qp)
{
	drop_first(qp);
	skip_dropped(qp);
}

bool dgram_qp_is_full(const struct dgram_qp *qp)
{
	return qp->usable && qp->posted - qp->completed == qp->sends;
}

/* With no `sge` the packet is empty. */
static void post_send(struct dgram_qp *qp, struct ibv_ah *ah, uint32_t qp_num, struct ibv_sge *sge)
{
	struct ibv_send_wr request = {
		.wr_id = ++qp->posted,
		.sg_list = sge,
		.num_sge = sge != NULL,
		.opcode = IBV_WR_SEND,
		.wr.ud = { ah, qp_num, RDMA_UDP_QKEY },
	};
	struct ibv_send_wr *refused;

	/* Signal often enough to free the buffers, without waking a receiving thread each time. */
	if (!sge || qp->posted - qp->signalled >= qp->sends / 2) {
		request.send_flags = IBV_SEND_SIGNALED;
		qp->signalled = qp->posted;
	}
	if (ibv_post_send(qp->id->qp, &request, &refused))
		fall_back_to_udp(qp, "the QP refuses sends");
}

void dgram_qp_send(struct dgram_qp *qp, __be16 port, struct ibv_ah *ah, uint32_t qp_num,
		   struct cursor *data)
{
	const size_t offset = (size_t)qp->receives * RECEIVE_SIZE +
			      (size_t)(qp->posted % qp->sends) * DGRAM_PACKET_SIZE;
	struct ud_header header = ud_header_build(&qp->addr);
	struct ibv_sge sge = region_sge(&qp->buffers, offset, header.length + (uint32_t)data->left);

	header.port = port;
	memcpy(qp->buffers.bytes + offset, &header, header.length);
	cursor_gather(data, qp->buffers.bytes + offset + header.length, data->left);
	post_send(qp, ah, qp_num, &sge);
}

bool dgram_qp_confirm(struct dgram_qp *qp, struct ibv_ah *ah, uint32_t qp_num)
{
	if (qp->usable && qp->signalled != qp->posted && !dgram_qp_is_full(qp))
		post_send(qp, ah, qp_num, NULL);
	return !qp->usable || qp->completed == qp->posted;
}
