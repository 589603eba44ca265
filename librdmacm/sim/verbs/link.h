/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Traffic over a link that is slow, lossy or captured. None of this runs unless a route
 * `is_watched`.
 *
 * A sender works out when its packet arrives, and writes that time to the channel just before the
 * packet. The receiver goes no further in the channel until then. Random loss is decided by the
 * sender too, which pauses for as long as a device would need to recover.
 */
#ifndef SIM_VERBS_LINK_H
#define SIM_VERBS_LINK_H

#include "sim/common/capture.h"
#include "sim/verbs/shm_channel.h"

/* link.c */

/* A copy, since the daemon may change the link at any time. */
struct sim_link link_between(struct host_pair hosts);

/* Fills in the route's `hosts` and `is_watched`, and any drop_reason. `to` may be NULL. */
void link_examine(struct route *route, const struct sim_device *from, const struct sim_device *to);

/* A random number that depends only on the seed, the sending QP and `choice`. */
uint64_t link_random(const struct qp *qp, struct host_pair hosts, uint64_t choice);

/*
 * These two are ring_reserve() for a packet that crosses the link. A QP that has got far ahead of
 * the link's bandwidth is paused.
 */
void *link_reserve_request(struct qp *qp, struct shm_channel *shm, struct host_pair hosts,
			   uint32_t size);
void *link_reserve_response(struct shm_channel *shm, const struct packet *request, uint32_t size);

/* Counts the request for `fail work`, and returns the status that it must fail with, or 0. */
enum ibv_wc_status link_count_work(void);

/* Gives a forked child random choices of its own. */
void link_forget(void);

/* arrival.c */

struct arrivals {
	int64_t now;  /* the same for a whole pass over the channels; 0 until it is needed */
	int64_t next; /* when the first packet arrives that the last pass had to leave, or NEVER */
};

extern __attribute__((visibility("hidden"))) struct arrivals arrivals;

int arrival_peek_slowly(struct shm_channel *shm, struct packet *packet, const void **payload);

/* As ring_peek(), but only for a packet that has arrived. Consume it from `shm->front`. */
static inline int arrival_peek(struct shm_channel *shm, struct packet *packet, const void **payload)
{
	const int ret = ring_peek(shm->front, packet, payload);

	if (likely(ret ? shm->front == &shm->in : packet->kind != PACKET_ARRIVAL))
		return ret;
	return arrival_peek_slowly(shm, packet, payload);
}

/* Frees the packets that are still on their way. */
void arrival_discard(struct shm_channel *shm);

/* A forked child has none of the private rings. */
void arrival_forget(void);

/* loss.c */

/* Whether the link loses any packet of the UC or UD message that is to be sent next. */
bool loss_takes_message(const struct qp *qp, const struct send *send, struct host_pair hosts);

/*
 * Shortens a reliable QP's packet so that it ends before the next loss. False if the loss comes
 * first, and the QP has been paused.
 */
bool loss_limit_packet(struct qp *qp, const struct send *send, struct packet *packet);

/* Whether the next request has been lost more often than retry_cnt allows. */
bool loss_is_final(const struct qp *qp);

/* Call on an acknowledgement. If it is lost, the QP is paused and completes the request later. */
bool loss_takes_ack(struct qp *qp);

/* Call in PAUSE_LOSS, since a request that was posted meanwhile reveals the loss early. */
void loss_look_for_gap(struct qp *qp);

/* Call when PAUSE_LOSS is over. False if the QP has failed, or is paused again. */
bool loss_recover(struct qp *qp);

/* capture.c: these do nothing unless the fabric is captured. */

/* `size` bytes of the request's data from `offset`. Call before the peer can see the packet. */
void capture_request(const struct qp *qp, const struct send *send, const struct route *route,
		     uint32_t offset, uint32_t size, enum wire_fate fate);

/* The acknowledgement of the QP's oldest request, as its peer sends it. */
void capture_ack(const struct qp *qp, enum wire_fate fate);

/* `qp` is either end of the connection. `request` needs its kind and length only. */
void capture_response(const struct qp *qp, bool is_responder, const struct packet *request,
		      const struct packet *response, const void *payload);

/* The NAK with which the QP's peer asks for the packet with this PSN again. */
void capture_sequence_error(const struct qp *qp, uint32_t psn);

#endif
