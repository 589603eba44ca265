// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/setup.h"

#include <string.h>

#include "common/stat.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/tcp/channels.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/proof.h"
#include "preload/tcp/rendezvous.h"
#include "preload/tcp/threads.h"
#include "rsocket/proto/address.h"

#define FIRST_RETRY_PAUSE NS_PER_MS
/*
 * At this back-off the client is probably out of reach. The server goes on trying only if its own
 * address has RDMA.
 */
#define SLOW_RETRY_PAUSE (256 * NS_PER_MS)

enum {
	RESOLVE_TIMEOUT_MS = 2000,
	MAX_RETRIES = 7,
	/* Soft-iWARP also needs the TCP port of the same number, which may be in use. */
	PORT_TRIES = 8,
};

struct silent_hosts hosts_without_preload;
_Atomic int64_t setup_possible_at;

static struct silent_hosts addresses_without_rdma; /* local addresses */

static const char cannot_connect[] = "RDMA cannot connect";
static const char lacks_memory[] = "RDMA lacks memory; see ulimit -l";
static const char has_no_rdma[] = "RDMA is not to be had at its address";

static bool is_client(const struct move *move)
{
	return move->sock->role == ROLE_CLIENT;
}

/*
 * Up to CONNECTING the stream is untouched, so the move just ends. Later phases act on the fault.
 */
static void fail(struct move *move, const char *reason, int ret)
{
	lock_acquire(&move->sock->lock);
	if (move->phase <= CONNECTING &&
	    (ret == -ECONNREFUSED || ret == -ECONNABORTED || ret == -ECONNRESET))
		move_end(move, "the peer has given the attempt up", 0);
	else if (move->phase <= CONNECTING)
		move_end(move, reason, ret);
	if (move->is_connected && !move->rings.fault)
		move->rings.fault = reason;
	move_progress(move);
	move_schedule(move, 0);
	lock_release(&move->sock->lock);
}

static void fail_for_long(struct move *move, const char *reason, int ret)
{
	fail(move, reason, ret);
	move_postpone(move->sock);
}

/* Every loopback address becomes 127.0.0.1, since any other would select a particular RDMA port. */
static union sockaddr_any rdma_address(union sockaddr_any addr, __be16 port)
{
	if (sockaddr_is_loopback(&addr))
		addr = sockaddr_from_host(AF_INET, &(struct in_addr){ htobe32(INADDR_LOOPBACK) });
	sockaddr_set_port(&addr, port);
	return addr;
}

static int open_rings(struct move *move)
{
	struct rdma_cm_id *id = move->setup.id;
	struct ibv_comp_channel *channel = NULL;
	const int ret = channels_for_device(id->verbs, &channel);

	return ret ? ret : rings_open(&move->rings, id, channel, move->setup.ring_size, move);
}

static struct rdma_conn_param conn_param(const struct move *move, const struct move_ring *ring)
{
	/* An iWARP adapter may open the connection with a zero-length RDMA read. */
	return (struct rdma_conn_param){
		.private_data = ring,
		.private_data_len = sizeof(*ring),
		.initiator_depth = move->rings.is_iwarp && is_client(move),
		.responder_resources = move->rings.is_iwarp && !is_client(move),
		.flow_control = 1,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
	};
}

static int send_request(struct move *move)
{
	const int ret = open_rings(move);
	struct rdma_conn_param param;
	struct move_ring ring;

	if (ret)
		return ret;
	ring = rings_describe(&move->rings);
	ring.secret = move->setup.secret;
	param = conn_param(move, &ring);
	return rdma_connect(move->setup.id, &param) ? last_error() : 0;
}

static void destroy_id(struct rdma_cm_id **id)
{
	if (*id)
		rdma_destroy_id(*id);
	*id = NULL;
}

static int accept_request(struct move *move, const struct cm_event *event)
{
	struct setup *setup = &move->setup;
	struct rdma_conn_param param;
	struct move_ring ring;
	int ret;

	setup->id = event->id;
	rendezvous_close(setup);
	if (be32toh(event->ring.size) > SMALL_RING)
		setup->ring_size = LARGE_RING;
	ret = open_rings(move);
	if (ret)
		return ret;
	if (!rings_set_peer(&move->rings, &event->ring))
		return -EPROTO;
	ring = rings_describe(&move->rings);
	param = conn_param(move, &ring);
	return rdma_accept(setup->id, &param) ? last_error() : 0;
}

static int establish(struct move *move, const struct cm_event *event)
{
	if (is_client(move) && !rings_set_peer(&move->rings, &event->ring))
		return -EPROTO;
	rendezvous_close(&move->setup);
	lock_acquire(&move->sock->lock);
	move->is_connected = true;
	stat_count(STAT_CONNECTED);
	move_progress(move);
	lock_release(&move->sock->lock);
	return 0;
}

static int resolve_route(struct move *move)
{
	int ret;

	hidden_fd_begin_opening();
	ret = rdma_resolve_route(move->setup.id, RESOLVE_TIMEOUT_MS) ? last_error() : 0;
	hidden_fd_end_opening();
	return ret;
}

static int advance(struct move *move, const struct cm_event *event)
{
	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return resolve_route(move);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return send_request(move);
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return accept_request(move, event);
	case RDMA_CM_EVENT_ESTABLISHED:
		return establish(move, event);
	case RDMA_CM_EVENT_REJECTED:
		return -ECONNREFUSED;
	default:
		return event->status < 0 ? event->status : -ECONNABORTED;
	}
}

static bool is_invited(const struct move *move, const struct cm_event *event)
{
	return move->phase == CONNECTING && !move->setup.id &&
	       nonce_equals(&event->ring.secret, &move->setup.secret);
}

static void on_cm_event(struct move *move, const struct cm_event *event)
{
	int ret;

	if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST && !is_invited(move, event)) {
		rdma_destroy_id(event->id);
	} else if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		fail(move, "its RDMA device was removed", -ENODEV);
	} else if (event->type == RDMA_CM_EVENT_DISCONNECTED) {
		fail(move, "the peer has ended the RDMA connection, or was killed", 0);
	} else if (move->phase == CONNECTING && event->type != RDMA_CM_EVENT_ADDR_CHANGE) {
		ret = advance(move, event);
		if (ret)
			fail(move, ret == -ENOMEM ? lacks_memory : cannot_connect, ret);
	}
}

static int bind_new_id(struct move *move, struct rdma_cm_id **id)
{
	union sockaddr_any addr = rdma_address(move->setup.local, 0);
	int ret = channels_create_id(move, on_cm_event, id);

	if (ret == -ENODEV || ret == -EACCES) {
		move_postpone(move->sock);
		setup_possible_at = move->sock->next_attempt;
	}
	if (ret)
		return ret;
	hidden_fd_begin_opening();
	ret = rdma_bind_addr(*id, &addr.sa) ? last_error() : 0;
	hidden_fd_end_opening();
	return ret;
}

/* Binding shows whether the address belongs to an RDMA device. If it does not, the move ends. */
static bool provide_id(struct move *move)
{
	struct rdma_cm_id **id = is_client(move) ? &move->setup.id : &move->setup.listen_id;
	const int ret = *id ? 0 : bind_new_id(move, id);

	if (ret == -ENODEV || ret == -EADDRNOTAVAIL)
		silent_hosts_add(&addresses_without_rdma, &move->setup.local);
	if (ret)
		fail_for_long(move, has_no_rdma, ret);
	return !ret;
}

/*
 * Claims the socket once the side connection is established. The slow steps come last, when bulk
 * sends already wait.
 */
static bool claim(struct move *move)
{
	bool has_io_uring;

	silent_hosts_remove(&hosts_without_preload, &move->setup.peer);
	lock_acquire(&move->sock->lock);
	if (move->phase == MEETING && move_claim(move))
		tcp_socket_wake(move->sock);
	lock_release(&move->sock->lock);

	has_io_uring = move->phase == CONNECTING && process_has_io_uring();
	if (has_io_uring) {
		move->sock->shared.state->stays_on_tcp = true;
		fail(move, "the program has an io_uring", 0);
	}
	return move->phase == CONNECTING && provide_id(move);
}

static int listen_by_rdma(struct move *move)
{
	struct setup *setup = &move->setup;

	for (int tries = 1; rdma_listen(setup->listen_id, 1); tries++) {
		int ret = last_error();

		if (ret != -EADDRINUSE || tries == PORT_TRIES)
			return ret;
		destroy_id(&setup->listen_id);
		ret = bind_new_id(move, &setup->listen_id);
		if (ret)
			return ret;
	}
	return 0;
}

static int invite(struct move *move)
{
	struct setup *setup = &move->setup;
	const int ret = nonce_draw(&setup->secret) ? listen_by_rdma(move) : last_error();

	if (ret)
		return ret;
	move->rdma_port = rdma_get_src_port(setup->listen_id);
	return rendezvous_invite(setup, move->rdma_port);
}

static void schedule(struct move *move, int64_t time)
{
	lock_acquire(&move->sock->lock);
	move_schedule(move, time);
	lock_release(&move->sock->lock);
}

/*
 * The server retries with back-off, since the client listens only once it finds the connection
 * busy.
 */
static void retry_later(struct move *move)
{
	struct setup *setup = &move->setup;

	rendezvous_close(setup);
	setup->retry_pause = setup->retry_pause ? 2 * setup->retry_pause : FIRST_RETRY_PAUSE;
	if (setup->retry_pause == SLOW_RETRY_PAUSE && !provide_id(move))
		return;
	setup->retry_at = clock_ns_after(setup->retry_pause);
	schedule(move, setup->retry_at);
}

static int connect_to_client(struct move *move)
{
	const int ret = rendezvous_connect(&move->setup);

	move->setup.retry_at = 0;
	if (ret != -ECONNREFUSED)
		return ret;
	retry_later(move);
	return 0;
}

static int hear_as_server(struct move *move)
{
	int ret;

	if (move->setup.side_is_connected)
		return kernel_events(move->setup.side, POLLIN) ? -ECONNABORTED : 0;
	ret = rendezvous_finish_connect(&move->setup);
	if (ret == -ECONNREFUSED)
		retry_later(move);
	return !ret && claim(move) ? invite(move) : 0;
}

static int hear_as_client(struct move *move)
{
	struct setup *setup = &move->setup;
	union sockaddr_any server;
	int ret = 0;

	if (!setup->side_is_connected) {
		ret = rendezvous_accept(setup);
		if (!ret && !claim(move))
			return 0;
	}
	if (!ret)
		ret = rendezvous_read_invitation(setup, &move->rdma_port);
	if (ret)
		return ret == -EAGAIN ? 0 : ret;
	server = rdma_address(setup->peer, move->rdma_port);
	hidden_fd_begin_opening();
	ret = rdma_resolve_addr(setup->id, NULL, &server.sa, RESOLVE_TIMEOUT_MS) ? last_error() : 0;
	hidden_fd_end_opening();
	return ret;
}

static void on_side_event(struct watch *watch)
{
	struct move *move = container_of(watch, struct move, setup.watch);
	int ret;

	/* An earlier event of the same batch may have closed the descriptor. */
	if (move->setup.side < 0 && move->setup.listener < 0)
		return;
	if (move->phase > CONNECTING) {
		rendezvous_close(&move->setup);
		return;
	}
	ret = is_client(move) ? hear_as_client(move) : hear_as_server(move);
	if (ret)
		fail(move, cannot_connect, ret);
}

static void on_tcp_event(struct watch *watch)
{
	struct move *move = container_of(watch, struct move, watch);

	/*
	 * A descriptor that was closed without libc can leave its watch registered after the move.
	 */
	if (!move->sock)
		return;
	lock_acquire(&move->sock->lock);
	move_on_tcp_event(move);
	lock_release(&move->sock->lock);
}

static int load_addresses(struct move *move)
{
	struct setup *setup = &move->setup;
	socklen_t local_size = sizeof(setup->local);
	socklen_t peer_size = sizeof(setup->peer);

	if (REAL(getsockname)(move->fd, &setup->local.sa, &local_size) ||
	    REAL(getpeername)(move->fd, &setup->peer.sa, &peer_size))
		return last_error();
	setup->local = address_unmap(&setup->local);
	setup->peer = address_unmap(&setup->peer);
	return 0;
}

/* Small messages need no large ring, and more connections then fit into the locked memory. */
static uint32_t choose_ring_size(const struct tcp_socket *sock)
{
	const struct shared_state *state = sock->shared.state;
	const uint64_t bytes = state->sent.bytes + state->received.bytes - sock->bytes_before;

	return bytes < sock->weight / 8 && policy_get()->after_bytes ? SMALL_RING : LARGE_RING;
}

/* Ends the move if the socket cannot be moved. The caller holds the socket's lock. */
static void examine(struct move *move)
{
	if (!move_check_fd(move) || !kernel_is_established(move->fd) || load_addresses(move))
		move_stop_for_good(move, "it is closing");
	else if (!proof_counts_agree(move))
		move_stop_for_good(move, move_bypasses_libc);
	move->setup.ring_size = choose_ring_size(move->sock);
	move_schedule(move, move->deadline);
}

void setup_start(struct move *move)
{
	struct setup *setup = &move->setup;
	int ret;

	setup->watch.on_ready = on_side_event;
	move->watch.on_ready = on_tcp_event;
	lock_acquire(&move->sock->lock);
	if (move->phase == MEETING)
		examine(move);
	lock_release(&move->sock->lock);
	if (move->phase != MEETING)
		return;

	if (!can_lock_memory()) {
		fail_for_long(move, lacks_memory, -ENOMEM);
		return;
	}
	if (silent_hosts_has(&addresses_without_rdma, &setup->local)) {
		fail_for_long(move, has_no_rdma, -ENODEV);
		return;
	}
	ret = is_client(move) ? rendezvous_listen(setup) : connect_to_client(move);
	if (ret)
		fail(move, "the side connection to the peer's library cannot be made", ret);
}

void setup_on_timer(struct move *move)
{
	struct setup *setup = &move->setup;
	bool is_late;
	int ret = 0;

	lock_acquire(&move->sock->lock);
	is_late = !clock_ns_until(move->deadline);
	if (move->phase <= CONNECTING)
		move_schedule(move, move->deadline);
	lock_release(&move->sock->lock);

	if (is_late && move->phase == MEETING)
		fail_for_long(move, "the peer has no preload, or a firewall or NAT is in the way",
			      0);
	else if (is_late && move->phase == CONNECTING)
		ret = -ETIMEDOUT;
	else if (move->phase == MEETING && setup->retry_at && clock_ns_until(setup->retry_at))
		schedule(move, setup->retry_at);
	else if (move->phase == MEETING && setup->retry_at)
		ret = connect_to_client(move);
	if (ret)
		fail(move, cannot_connect, ret);
}

/*
 * The listener holds its port until the proofs are done, so that no relay can bind the same port.
 */
void setup_after_proof(struct move *move)
{
	destroy_id(&move->setup.listen_id);
}

void setup_release(struct move *move)
{
	struct setup *setup = &move->setup;

	rendezvous_close(setup);
	if (move->is_connected)
		rdma_disconnect(setup->id);
	rings_close(&move->rings, setup->id);
	channels_close_unused();
	destroy_id(&setup->id);
	destroy_id(&setup->listen_id);
}
