// SPDX-License-Identifier: BSD-2-Clause
/*
 * The providers rxe and siw put a send in its queue, and then ring the doorbell with write(). The
 * kernel takes a write() only with the credentials that opened the file, which no child of fork()
 * has. Every other verb goes by ioctl(), so a refused doorbell is rung again that way.
 */
#include "cm/device/context.h"

#include "common/macros.h"

typedef int post_send_function(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
typedef struct ibv_qp *create_qp_function(struct ibv_context *verbs,
					  struct ibv_qp_init_attr_ex *attr);
typedef int complete_function(struct ibv_qp_ex *qp);

/* The providers' own functions, which are the same for all of their contexts and QPs. */
static post_send_function *_Atomic rxe_post_send;
static post_send_function *_Atomic siw_post_send;
static create_qp_function *_Atomic rxe_create_qp;
static complete_function *_Atomic rxe_complete;

/* `ret` is the provider's result: rxe returns the errno, and siw returns -1. */
static int ring_if_refused(const struct ibv_qp *qp, enum uverbs_driver driver, int ret,
			   struct ibv_send_wr *const *bad)
{
	if (ret != EACCES && (ret != -1 || errno != EACCES))
		return ret;
	ret = -uverbs_ring_doorbell(qp, driver);
	/* The refusal has replaced the error of a request that did not get into the queue. */
	return !ret && bad && *bad ? ENOMEM : ret;
}

static int post_on_rxe(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	return ring_if_refused(qp, DRIVER_RXE, rxe_post_send(qp, wr, bad), bad);
}

static int post_on_siw(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	return ring_if_refused(qp, DRIVER_SIW, siw_post_send(qp, wr, bad), bad);
}

static int complete_on_rxe(struct ibv_qp_ex *qp)
{
	return ring_if_refused(&qp->qp_base, DRIVER_RXE, rxe_complete(qp), NULL);
}

/* Only rxe has the ibv_wr_*() calls, whose functions belong to each QP. */
static struct ibv_qp *create_qp_on_rxe(struct ibv_context *verbs, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp = rxe_create_qp(verbs, attr);
	struct ibv_qp_ex *extended = qp ? ibv_qp_to_qp_ex(qp) : NULL;

	if (extended && extended->wr_complete) {
		rxe_complete = extended->wr_complete;
		extended->wr_complete = complete_on_rxe;
	}
	return qp;
}

static void wrap_rxe(struct ibv_context *verbs)
{
	struct verbs_context *extended = verbs_get_ctx_op(verbs, create_qp_ex);

	rxe_post_send = verbs->ops.post_send;
	verbs->ops.post_send = post_on_rxe;
	if (extended) {
		rxe_create_qp = extended->create_qp_ex;
		extended->create_qp_ex = create_qp_on_rxe;
	}
}

void doorbell_wrap(struct ibv_context *verbs, enum uverbs_driver driver)
{
	if (driver == DRIVER_RXE)
		wrap_rxe(verbs);
	if (driver == DRIVER_SIW) {
		siw_post_send = verbs->ops.post_send;
		verbs->ops.post_send = post_on_siw;
	}
}
