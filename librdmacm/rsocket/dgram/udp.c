// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/dgram/dgram.h"

#include "common/trace.h"
#include "rsocket/proto/address.h"

enum {
	/* More packets than a UDP socket holds, so that only a flood is cut short. */
	MAX_READS = 4096,
};

/* wake_fd is an epoll set of the UDP socket, whose key is 0, and of the QPs' channels. */
int dgram_udp_watch(const struct dgram *dgram, int operation, int fd)
{
	struct epoll_event event = { .events =
					     EPOLLIN | EPOLLET | (dgram->udp_full ? EPOLLOUT : 0) };

	return epoll_ctl(dgram->sock.wake_fd, operation, fd, &event) ? last_error() : 0;
}

void dgram_udp_set_full(struct dgram *dgram, bool full)
{
	dgram->udp_full = full;
	dgram_udp_watch(dgram, EPOLL_CTL_MOD, dgram->sock.entry.fd);
}

static void read_local_address(struct rsock *sock)
{
	union sockaddr_any local = sock->local;
	socklen_t size = sizeof(local);

	if (!getsockname(sock->entry.fd, &local.sa, &size))
		sock->local = address_unmap(&local);
	sock->sizes_fixed = true;
}

static int send_packet(const struct dgram *dgram, const union sockaddr_any *to, const void *packet,
		       size_t size)
{
	const union sockaddr_any shown = address_map(dgram->sock.family, to);

	if (sendto(dgram->sock.entry.fd, packet, size, MSG_DONTWAIT | MSG_NOSIGNAL, &shown.sa,
		   sockaddr_size(&shown.sa)) < 0)
		return last_error();
	return 0;
}

static int send_by_udp(struct dgram *dgram, const union sockaddr_any *to,
		       const struct dgram_peer *peer, enum udp_operation operation,
		       struct cursor data)
{
	const union sockaddr_any from =
		peer ? peer->via->addr : address_wildcard(to->sa.sa_family, 0);
	const struct udp_header header =
		udp_header_build(&from, operation, dgram_qp_number(peer ? peer->via : NULL));
	const size_t size = header.length + data.left;
	uint8_t packet[sizeof(dgram->packet)];

	memcpy(packet, &header, header.length);
	cursor_gather(&data, packet + header.length, data.left);
	/* From now on a peer may send to the QP. */
	if (header.qp_num && !dgram->has_qp) {
		dgram->has_qp = true;
		dgram_watch_in_background(dgram);
	}
	return send_packet(dgram, to, packet, size);
}

static void take_udp_packet(struct dgram *dgram, const union sockaddr_any *from, size_t size)
{
	enum udp_operation operation;
	struct dgram_peer *peer;
	uint32_t qp_num;
	const int header =
		udp_header_parse(dgram->packet, size, from->sa.sa_family, &operation, &qp_num);

	if (header < 0) {
		trace_info(NULL, "dropped a UDP packet from %s, which is not from an rsocket",
			   sockaddr_format(&from->sa).text);
		return;
	}
	peer = qp_num ? dgram_peers_find_or_add(&dgram->peers, &dgram->sock, from)
		      : dgram_peers_find(&dgram->peers, from);
	if (peer)
		dgram_peer_refresh(peer, qp_num);
	if (operation != UDP_DATA)
		return;
	if (qp_num && peer && dgram_qp_number(peer->via)) {
		send_by_udp(dgram, from, peer, UDP_ANSWER, (struct cursor){ 0 });
		dgram->answered_last = true;
	}
	dgram->udp_datagram =
		(struct datagram){ dgram->packet + header, size - (size_t)header, *from, 0 };
	rsock_mark_changed(&dgram->sock, READABLE);
}

void dgram_udp_read(struct dgram *dgram)
{
	for (int reads = 0; !dgram->udp_datagram.bytes && reads < MAX_READS; reads++) {
		union sockaddr_any from = sockaddr_load(NULL);
		socklen_t from_size = sizeof(from);
		const ssize_t size =
			recvfrom(dgram->sock.entry.fd, dgram->packet, sizeof(dgram->packet),
				 MSG_DONTWAIT, &from.sa, &from_size);

		if (size >= 0) {
			from = address_unmap(&from);
			take_udp_packet(dgram, &from, (size_t)size);
		} else if (errno == EAGAIN || errno == EBADF || errno == ENOTSOCK) {
			return;
		} else if (!dgram->answered_last) {
			dgram->sock.error = errno;
			rsock_mark_changed(&dgram->sock, EPOLLERR);
		}
	}
}

int dgram_udp_send(struct dgram *dgram, const union sockaddr_any *to, const struct dgram_peer *peer,
		   struct cursor data)
{
	int ret = send_by_udp(dgram, to, peer, UDP_DATA, data);

	if (ret == -ECONNREFUSED && dgram->answered_last)
		ret = send_by_udp(dgram, to, peer, UDP_DATA, data);
	dgram->answered_last = false;
	dgram->udp_sent += ret ? 0 : data.left;
	if (ret == -EAGAIN)
		dgram_udp_set_full(dgram, true);
	if (!sockaddr_port(&dgram->sock.local.sa))
		read_local_address(&dgram->sock);
	return ret;
}

int dgram_udp_bind(struct rsock *sock, const union sockaddr_any *addr)
{
	const union sockaddr_any shown = address_map(sock->family, addr);

	if (bind(sock->entry.fd, &shown.sa, sockaddr_size(&shown.sa)))
		return last_error();
	read_local_address(sock);
	return 0;
}

/* An address of AF_UNSPEC disconnects the socket. */
int dgram_udp_connect(struct rsock *sock, const union sockaddr_any *addr)
{
	union sockaddr_any shown = address_map(sock->family, addr);
	socklen_t size = sizeof(shown);

	if (connect(sock->entry.fd, &shown.sa, size))
		return last_error();
	if (getpeername(sock->entry.fd, &shown.sa, &size))
		shown = sockaddr_load(NULL);
	sock->peer = address_unmap(&shown);
	read_local_address(sock);
	return 0;
}

/* Sends the peers back to UDP, where they reach the port's next socket or get ECONNREFUSED. */
void dgram_udp_announce_close(struct dgram *dgram)
{
	const int64_t now = clock_now_ns();
	const struct dgram_peer *peer;

	list_for_each(peer, &dgram->peers.by_use, by_use) {
		struct udp_header header =
			udp_header_build(&peer->via->addr, UDP_ANSWER, dgram_qp_number(peer->via));

		header.qp_is_closed = 1;
		if (dgram_peer_may_use_qp(peer, now))
			send_packet(dgram, &peer->addr, &header, header.length);
	}
}
