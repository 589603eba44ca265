// SPDX-License-Identifier: BSD-2-Clause
/* Making, answering and ending connections. */
#include <signal.h>
#include <stdlib.h>

#include "cm/event/wait.h"
#include "cm/id/call.h"
#include "cm/id/conn_param.h"
#include "cm/id/qkey.h"
#include "cm/id/query.h"
#include "cm/qp/ece.h"
#include "cm/qp/qp_state.h"

static int start_listening(struct id *id, int backlog)
{
	const struct step step = step_of(STEP_LISTEN, NULL);
	int ret = step_is_unfinished(id, step) ? 0 : ucma_listen(id_handle(id), backlog);

	if (ret)
		return ret;
	id->state = ID_LISTENING;
	ret = query_addresses(id);
	id->step = step;
	id->step_unfinished = ret != 0;
	return ret;
}

API int rdma_listen(struct rdma_cm_id *pub, int backlog)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, start_listening(id, backlog)));
}

/*
 * Soft-iWARP makes its TCP connection inside the command. A signal aborts that half way, and a
 * second try finds the port taken. So only the signals that ask a program to end get through.
 */
static int connect_undisturbed(const struct id *id, const struct ucma_abi_conn_param *param)
{
	static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t held;
	sigset_t before;
	int ret;

	if (!id->device->is_iwarp)
		return ucma_connect(id_handle(id), param, ece_for_request(id));
	sigfillset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
		sigdelset(&held, ending[i]);
	pthread_sigmask(SIG_BLOCK, &held, &before);
	ret = ucma_connect(id_handle(id), param, ece_for_request(id));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ret;
}

static int send_request(struct id *id, const struct rdma_conn_param *given)
{
	struct ucma_abi_conn_param param;
	int ret = id_need_device(id);

	if (!ret)
		ret = conn_param_for_connect(id, given, &param);
	if (!ret)
		ret = connect_undisturbed(id, &param);
	if (ret)
		return ret;

	id->state = ID_CONNECTING;
	id->qkey_settled = id->qkey != 0;
	free(id->connect_prefix);
	id->connect_prefix = NULL;
	id->connect_prefix_size = 0;
	return 0;
}

API int rdma_connect(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param)
{
	struct id *id = id_of(pub);

	return id_result(id,
			 run_step(id, step_of(STEP_CONNECT, NULL), send_request(id, conn_param)));
}

static int confirm_reply(struct id *id)
{
	int ret;

	if (id->pub.qp || id->state != ID_REPLIED)
		return refuse(id, EINVAL, "no RDMA_CM_EVENT_CONNECT_RESPONSE awaits an answer");
	ret = ucma_confirm(id_handle(id));
	if (!ret)
		id->state = ID_CONNECTED;
	return ret;
}

API int rdma_establish(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, confirm_reply(id)));
}

static int send_reply(struct id *id, const struct rdma_conn_param *given)
{
	struct ucma_abi_conn_param param;
	int ret;

	if (id->state != ID_REQUESTED)
		return refuse(id, EINVAL, "the id has no request that awaits an answer");
	ret = conn_param_for_accept(id, given, &param);
	if (!ret && id->pub.qp && !id_is_datagram(id))
		ret = qp_connect(id, &param);
	if (ret)
		return ret;

	ret = ucma_accept(id_handle(id), id, &param, ece_for_reply(id));
	if (ret) {
		qp_fail(id);
		return ret;
	}
	id->state = ID_ACCEPTED;
	id->has_cookie = true;
	qkey_settle(id);
	return 0;
}

static int accept_request(struct id *id, const struct rdma_conn_param *given)
{
	const struct step step = step_of(STEP_ACCEPT, NULL);
	const int ret = step_is_resumable(id, step) ? 0 : send_reply(id, given);

	if (ret)
		return ret;
	if (!id_is_datagram(id))
		return step_conclude(id, step);
	/* Nothing follows the answer to a datagram lookup. */
	id_drop_held_event(id);
	return 0;
}

API int rdma_accept(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, accept_request(id, conn_param)));
}

static int send_rejection(struct id *id, enum ucma_reject_reason reason, const void *data,
			  uint8_t size)
{
	int ret = id_need_device(id);

	if (!data)
		size = 0;
	if (!ret)
		ret = conn_param_check_reject(id, size);
	if (!ret)
		ret = ucma_reject(id_handle(id), reason, data, size);
	if (!ret && id->state != ID_FAILED)
		id->state = ID_CLOSED;
	return ret;
}

API int rdma_reject(struct rdma_cm_id *pub, const void *private_data, uint8_t private_data_len)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, send_rejection(id, UCMA_REJECT_CONSUMER, private_data,
							  private_data_len)));
}

API int rdma_reject_ece(struct rdma_cm_id *pub, const void *private_data, uint8_t private_data_len)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, send_rejection(id, UCMA_REJECT_VENDOR_OPTION,
							  private_data, private_data_len)));
}

API int rdma_notify(struct rdma_cm_id *pub, enum ibv_event_type event)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, ucma_notify(id_handle(id), event)));
}

static int send_disconnect(const struct id *id)
{
	int ret = id_need_device(id);

	if (!ret)
		ret = qp_stop_for_disconnect(id);
	return ret ? ret : ucma_disconnect(id_handle(id));
}

static int disconnect(struct id *id)
{
	const struct step step = step_of(STEP_DISCONNECT, NULL);
	const int ret = step_is_resumable(id, step) ? 0 : send_disconnect(id);

	/* The kernel also says yes where no event will ever follow. */
	if (ret || (id->state != ID_CONNECTED && id->state != ID_ACCEPTED) || id_is_datagram(id))
		return ret;
	return step_conclude(id, step);
}

API int rdma_disconnect(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, disconnect(id)));
}
