/* SPDX-License-Identifier: BSD-2-Clause */
/* An id's verbs objects. A function that takes an id or a membership needs the id's lock. */
#ifndef CM_QP_QP_H
#define CM_QP_QP_H

#include "cm/id/id.h"

/* cq.c: the CQs and completion channels that the library creates for an id. */

struct cq {
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
};

struct cq_pair {
	struct cq send;
	struct cq recv;
};

/* Creates a CQ for each direction whose size is not 0, but does not record them in the id. */
int cqs_create(struct id *id, uint32_t send_size, uint32_t recv_size, struct cq_pair *pair);

/* These two move CQs into and out of the id's public fields. */
void cqs_give(struct id *id, const struct cq_pair *pair);
struct cq_pair cqs_take(struct id *id);

/* Waits for the program to acknowledge the CQs' events, if it has seen any. */
void cqs_destroy(const struct cq_pair *pair);

/*
 * Destroys a QP, an SRQ or neither, and then the CQs. Gives the id's lock up meanwhile, because
 * libibverbs waits for acknowledgements from threads that may need that lock first.
 */
int queues_destroy(struct id *id, struct ibv_qp *qp, struct ibv_srq *srq,
		   const struct cq_pair *cqs);

/* qp.c and srq.c: creating and destroying id->qp and id->srq. */

/* Checks the caller's PD, or puts the id's PD in place of NULL. */
int qp_choose_pd(const struct id *id, struct ibv_pd **pd);

int qp_create(struct id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr);

/* Both give the lock up for a while, in queues_destroy(). */
int qp_destroy(struct id *id);
int srq_destroy(struct id *id);

/* qp_state.c: moves a QP through its states. */

/* Readies a new QP: a connected QP for receives, and a UD QP for sends too. */
int qp_start(struct id *id, struct ibv_qp *qp);

/* Moves id->qp to RTS, with the read depths of `accepted`, or the kernel's if that is NULL. */
int qp_connect(const struct id *id, const struct ucma_abi_conn_param *accepted);

/* Both do nothing if the id has no QP. */
int qp_fail(const struct id *id);
int qp_stop_for_disconnect(const struct id *id);

/*
 * peer_watch.c: between these two calls, the QP fails when the peer disconnects. They nest, and do
 * nothing unless the id is synchronous, has been connected with a QP, and is not on iWARP.
 */

int qp_begin_wait(struct id *id);
void qp_end_wait(struct id *id);

/*
 * ece.c: enhanced connection establishment, by which two QPs agree on vendor options in the
 * handshake. A provider that lacks ECE causes no error.
 */

/* Sets the id's offer to the options that the QP supports, or has agreed to. */
int ece_read_offer(struct id *id, struct ibv_qp *qp);

/* Gives a new QP the request's options, or none if those are another vendor's. */
int ece_apply_request(const struct id *id, struct ibv_qp *qp);

/* Gives id->qp the reply's options. Fails if those are another vendor's. */
int ece_apply_reply(const struct id *id);

void ece_store_remote(struct id *id, struct ucma_abi_ece ece);
struct ucma_abi_ece ece_for_request(const struct id *id);
struct ucma_abi_ece ece_for_reply(const struct id *id);

/* attach.c: attaches id->qp to the id's multicast groups. */

/* Records the group's address. Attaches no QP for a send-only member. */
int group_attach(struct membership *membership, const struct ibv_ah_attr *group);
int group_detach(const struct membership *membership);

#endif
