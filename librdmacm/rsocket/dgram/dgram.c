// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/dgram/dgram.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/preload_hooks.h"
#include "common/trace.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/address.h"

enum {
	BATCH = 16,
};

#define FLUSH_TIMEOUT NS_PER_S
/* How often a sender looks whether a peer has closed its QP. */
#define UDP_READ_INTERVAL NS_PER_MS
/* How often the CM thread looks after a socket that is in use, or one that it cannot watch. */
#define TICK (5 * NS_PER_MS)

static bool has_peer(const struct rsock *sock)
{
	return sock->peer.sa.sa_family;
}

static void filter(struct rsock *sock, struct datagram *datagram)
{
	struct dgram_peer *peer = dgram_peers_find(&dgram_of(sock)->peers, &datagram->from);

	if (peer && peer->qp_num == datagram->qp_num)
		dgram_peer_refresh(peer, datagram->qp_num);
	if (has_peer(sock) && !address_equals(&datagram->from, &sock->peer))
		datagram->bytes = NULL;
	else
		rsock_mark_changed(sock, READABLE);
}

/* UDP is read last and delivered first, so that a peer's first datagrams keep their place. */
static void poll_all(struct dgram *dgram)
{
	struct dgram_qp *qp;

	list_for_each(qp, &dgram->peers.qps, node)
		dgram_qp_poll(qp, &dgram->sock, filter);
	dgram_udp_read(dgram);
}

static void progress(struct rsock *sock)
{
	struct dgram *dgram = dgram_of(sock);
	struct dgram_qp *qp;

	poll_all(dgram);
	list_for_each(qp, &dgram->peers.qps, node)
		dgram_overflow_fill(&dgram->overflow, qp, sock->sizes.receive_buffer);
}

static void on_wake(struct rsock *sock)
{
	struct dgram *dgram = dgram_of(sock);
	struct epoll_event events[BATCH];
	int count = BATCH;

	while (count == BATCH) {
		count = epoll_wait(sock->wake_fd, events, BATCH, 0);
		for (int i = 0; i < count; i++) {
			if (events[i].data.u64)
				dgram_qp_rearm((struct dgram_qp *)(uintptr_t)events[i].data.u64);
			else if (events[i].events & EPOLLOUT && dgram->udp_full)
				dgram_udp_set_full(dgram, false);
			rsock_mark_changed(sock,
					   events[i].data.u64 ? 0 : events[i].events & EPOLLIN);
		}
	}
	progress(sock);
}

/*
 * The CM thread frees receive buffers while the application is busy elsewhere. It would wake for
 * each datagram of a socket that is in use, so there it only looks once in a tick.
 */
void dgram_watch_in_background(struct dgram *dgram)
{
	if (dgram->has_tick || !dgram->has_qp)
		return;
	dgram->has_tick = dgram->is_in_use || cm_thread_watch_wake_fd(&dgram->sock);
	dgram->is_in_use = false;
	if (dgram->has_tick)
		cm_thread_set_timer(&dgram->sock, (clock_now_ns() / TICK + 1) * TICK);
}

static void on_background_wake(struct rsock *sock)
{
	on_wake(sock);
	dgram_watch_in_background(dgram_of(sock));
}

static void on_timer(struct rsock *sock)
{
	dgram_of(sock)->has_tick = false;
	progress(sock);
	dgram_watch_in_background(dgram_of(sock));
}

static int sleep_until(struct rsock *sock, int64_t deadline)
{
	int ret;

	if (!cm_thread_watch_wake_fd(sock))
		return rsock_sleep(sock, deadline);
	ret = rsock_sleep(sock, MIN(deadline, clock_ns_after(TICK)));
	if (!sock->closed)
		on_wake(sock);
	return ret;
}

static uint32_t readiness(const struct rsock *sock)
{
	const struct dgram *dgram = (const void *)sock;
	uint32_t ready = sock->error ? EPOLLERR : 0;
	bool full = dgram->udp_full;
	const struct dgram_qp *qp;

	list_for_each(qp, &dgram->peers.qps, node) {
		ready |= dgram_qp_peek(qp) ? READABLE : 0;
		full |= dgram_qp_is_full(qp);
	}
	if (dgram->udp_datagram.bytes || dgram_overflow_peek(&dgram->overflow))
		ready |= READABLE;
	if (dgram->read_shut)
		ready |= READABLE | EPOLLRDHUP | (dgram->write_shut ? EPOLLHUP : 0);
	return full ? ready : ready | WRITABLE | EPOLLWRBAND;
}

static ssize_t deliver(const struct datagram *datagram, struct transfer *transfer)
{
	const size_t size = MIN(datagram->size, transfer->cursor.left);

	cursor_scatter(&transfer->cursor, datagram->bytes, size);
	transfer->addr = datagram->from;
	transfer->truncated = size < datagram->size;
	return (ssize_t)(transfer->flags & MSG_TRUNC ? datagram->size : size);
}

/* A QP that has delivered a datagram goes to the back, so that none starves the others. */
static void consume_and_rotate(struct list *qps, struct dgram_qp *qp)
{
	dgram_qp_consume(qp);
	list_remove(qps, &qp->node);
	list_append(qps, &qp->node);
}

static ssize_t take_datagram(struct dgram *dgram, struct transfer *transfer)
{
	const bool peeking = transfer->flags & MSG_PEEK;
	struct dgram_qp *qp;
	ssize_t size;

	if (dgram->sock.error)
		return rsock_take_error(&dgram->sock);
	if (dgram->udp_datagram.bytes) {
		size = deliver(&dgram->udp_datagram, transfer);
		if (!peeking) {
			dgram->udp_received += dgram->udp_datagram.size;
			dgram->udp_reason = "its latest datagram came by UDP";
			dgram->udp_datagram.bytes = NULL;
			dgram_udp_read(dgram);
		}
		return size;
	}
	if (dgram_overflow_peek(&dgram->overflow)) {
		size = deliver(dgram_overflow_peek(&dgram->overflow), transfer);
		if (!peeking) {
			dgram->received += dgram_overflow_peek(&dgram->overflow)->size;
			dgram_overflow_consume(&dgram->overflow);
		}
		return size;
	}
	list_for_each(qp, &dgram->peers.qps, node)
		if (dgram_qp_peek(qp))
			break;
	if (!qp)
		return -EAGAIN;
	size = deliver(dgram_qp_peek(qp), transfer);
	if (!peeking) {
		dgram->received += dgram_qp_peek(qp)->size;
		dgram->last_device = qp->id->verbs;
		dgram->udp_reason = NULL;
		consume_and_rotate(&dgram->peers.qps, qp);
	}
	return size;
}

static ssize_t receive(struct rsock *sock, struct transfer *transfer)
{
	struct dgram *dgram = dgram_of(sock);
	struct deadline deadline =
		rsock_deadline(sock, transfer->flags, sock->options.receive_timeout);
	ssize_t ret = take_datagram(dgram, transfer);

	dgram->is_in_use = true;
	if (ret != -EAGAIN)
		return ret;
	poll_all(dgram);
	while ((ret = take_datagram(dgram, transfer)) == -EAGAIN) {
		if (dgram->read_shut && deadline.timeout)
			return 0;
		ret = rsock_await(sock, &deadline);
		if (ret)
			break;
	}
	return ret;
}

static int try_send(struct dgram *dgram, const union sockaddr_any *to, struct cursor data)
{
	const size_t size = DGRAM_PACKET_SIZE - dgram_max_payload(to->sa.sa_family) + data.left;
	struct rsock *sock = &dgram->sock;
	struct dgram_peer *peer = dgram_peers_find_or_add(&dgram->peers, sock, to);

	/* progress() may evict the peer to make room for others, so it is looked up again. */
	if (peer && peer->via->usable &&
	    (dgram_peer_is_stale(peer) || dgram_qp_is_full(peer->via) ||
	     peer->used - dgram->udp_read_at >= UDP_READ_INTERVAL)) {
		dgram->udp_read_at = peer->used;
		progress(sock);
		peer = dgram_peers_find_or_add(&dgram->peers, sock, to);
	}
	if (sock->error)
		return rsock_take_error(sock);
	if (dgram->write_shut)
		return -EPIPE;
	dgram->udp_reason = peer ? dgram_peer_choose_qp(peer, sock, size)
				 : "the peer has no route, or there are too many peers";
	if (dgram->udp_reason)
		return dgram_udp_send(dgram, to, peer, data);
	if (dgram_qp_is_full(peer->via))
		return -EAGAIN;
	dgram->last_device = peer->via->id->verbs;
	dgram->sent += data.left;
	dgram_qp_send(peer->via, sockaddr_port(&sock->local.sa), peer->ah, peer->qp_num, &data);
	return 0;
}

static ssize_t send_datagram(struct rsock *sock, struct transfer *transfer)
{
	struct deadline deadline =
		rsock_deadline(sock, transfer->flags, sock->options.send_timeout);
	union sockaddr_any to = transfer->addr.sa.sa_family ? transfer->addr : sock->peer;
	const size_t size = transfer->cursor.left;
	int ret;

	/* Linux ignores MSG_OOB on IPv6. */
	if (transfer->flags & MSG_OOB && to.sa.sa_family != AF_INET6)
		return -EOPNOTSUPP;
	if (!to.sa.sa_family)
		return -EDESTADDRREQ;
	if (size > dgram_max_payload(to.sa.sa_family))
		return refuse(NULL, EMSGSIZE, "a datagram of %zu bytes, where %zu fit", size,
			      dgram_max_payload(to.sa.sa_family));
	address_wildcard_to_loopback(&to);
	dgram_of(sock)->is_in_use = true;
	while ((ret = try_send(dgram_of(sock), &to, transfer->cursor)) == -EAGAIN) {
		ret = rsock_await(sock, &deadline);
		if (ret)
			break;
	}
	return ret ? ret : (ssize_t)size;
}

static int shut_down(struct rsock *sock, int how)
{
	struct dgram *dgram = dgram_of(sock);

	dgram->read_shut |= how != SHUT_WR;
	dgram->write_shut |= how != SHUT_RD;
	rsock_mark_changed(sock, UINT32_MAX);
	return has_peer(sock) ? 0 : -ENOTCONN;
}

static void on_cm_event(struct rsock *sock, const struct cm_event *event)
{
	dgram_peers_on_cm_event(&dgram_of(sock)->peers, event);
	rsock_mark_changed(sock, 0);
}

/* Destroying a QP drops the sends that have not completed, so wait for them. */
static void flush(struct rsock *sock, int64_t since)
{
	const struct dgram_peers *peers = &dgram_of(sock)->peers;
	struct dgram_qp *qp;

	dgram_udp_announce_close(dgram_of(sock));
	for (int64_t pause = 0;
	     !dgram_peers_confirm(peers) && clock_ns_until(since + FLUSH_TIMEOUT);
	     pause = NS_PER_MS) {
		rsock_sleep(sock, clock_ns_after(pause));
		list_for_each(qp, &peers->qps, node)
			dgram_qp_poll(qp, sock, filter);
	}
}

static void close_dgram(struct rsock *sock)
{
	flush(sock, clock_now_ns());
	dgram_peers_clear(&dgram_of(sock)->peers);
	while (dgram_overflow_peek(&dgram_of(sock)->overflow))
		dgram_overflow_consume(&dgram_of(sock)->overflow);
	cm_thread_unwatch_wake_fd(sock);
	if (sock->wake_fd >= 0)
		fd_close(sock->wake_fd);
	sock->wake_fd = -1;
}

static void free_dgram(struct rsock *sock)
{
	cm_thread_put(sock);
	free(dgram_of(sock));
}

static const struct rsock_ops dgram_ops = {
	.progress = progress,
	.on_wake = on_wake,
	.on_background_wake = on_background_wake,
	.on_timer = on_timer,
	.on_cm_event = on_cm_event,
	.sleep = sleep_until,
	.readiness = readiness,
	.report = dgram_report,
	.bind = dgram_udp_bind,
	.connect = dgram_udp_connect,
	.shutdown = shut_down,
	.send = send_datagram,
	.receive = receive,
	.has_peer = has_peer,
	.flush = flush,
	.close = close_dgram,
	.free = free_dgram,
};

int dgram_create(int family, int fd, struct rsock **result)
{
	struct dgram *dgram = calloc(1, sizeof(*dgram));
	int ret;

	if (!dgram)
		return -ENOMEM;
	rsock_init(&dgram->sock, &dgram_ops, family, SOCK_DGRAM);
	dgram->udp_reason = "it has carried nothing yet";
	dgram->sock.wake_fd = fd_hide(epoll_create1(EPOLL_CLOEXEC));
	ret = dgram->sock.wake_fd < 0 ? last_error() : dgram_udp_watch(dgram, EPOLL_CTL_ADD, fd);
	if (!ret)
		ret = cm_thread_get(&dgram->sock);
	if (ret)
		rsock_discard(&dgram->sock);
	else
		*result = &dgram->sock;
	return ret;
}
