// SPDX-License-Identifier: BSD-2-Clause
/* Making, answering and ending connections. */
#include <signal.h>

#include "cm/event/event.h"
#include "cm/id/parts.h"
#include "cm/qp/qp.h"

static int start_listening(struct id *id, int backlog)
{
	const struct operation op = operation_of(OPERATION_LISTEN, NULL);
	const int ret = operation_is_unfinished(id, &op) ? 0 : ucma_listen(id_handle(id), backlog);

	if (ret)
		return ret;
	id_set_state(id, ID_LISTENING);
	return operation_record(id, &op, query_addresses(id));
}

API int rdma_listen(struct rdma_cm_id *pub, int backlog)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, start_listening(id, backlog));
}

/*
 * Soft-iWARP makes its TCP connection inside the command. A signal aborts that half way, and a
 * second try finds the port taken. So only the signals that ask a program to end get through.
 */
NOINLINE static int connect_undisturbed(const struct id *id, struct ucma_abi_connect *command)
{
	static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t blocked;
	sigset_t before;
	int ret;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
		sigdelset(&blocked, ending[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	ret = ucma_connect(id_handle(id), command, NEVER);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ret;
}

/* The deadline's event reports a TCP connect that was cut short, like any other overdue one. */
static int connect_until(const struct id *id, struct ucma_abi_connect *command, int64_t due)
{
	const int ret = ucma_connect(id_handle(id), command, due);

	return ret == -ECANCELED ? 0 : ret;
}

static int send_request(struct id *id, const struct rdma_conn_param *given,
			const struct operation *op)
{
	struct ucma_abi_connect command = { .ece = ece_for_request(id) };
	int ret = id_need_device(id);

	if (ret)
		return ret;
	ret = conn_param_for_connect(id, given, &command.conn_param);
	if (ret)
		return ret;
	if (!id->device->is_iwarp)
		ret = ucma_connect(id_handle(id), &command, NEVER);
	else if (op->deadline)
		ret = connect_until(id, &command, op->began_at + id_timeout(id));
	else
		ret = connect_undisturbed(id, &command);
	if (ret)
		return ret;

	id_set_state(id, ID_CONNECTING);
	qkey_note_connect(id);
	conn_param_drop_prefix(id);
	return 0;
}

static int connect_id(struct id *id, const struct rdma_conn_param *given)
{
	struct operation op = operation_of(OPERATION_CONNECT, NULL);
	int ret = operation_prepare(id, &op);

	if (!ret && !operation_is_resumable(id, &op))
		ret = send_request(id, given, &op);
	return operation_finish(id, &op, ret);
}

API int rdma_connect(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, connect_id(id, conn_param));
}

static int confirm_reply(struct id *id)
{
	int ret;

	if (id->pub.qp || id->state != ID_REPLIED)
		return refuse(id, EINVAL, "no RDMA_CM_EVENT_CONNECT_RESPONSE awaits an answer");
	ret = ucma_confirm(id_handle(id));
	if (!ret)
		id_set_state(id, ID_CONNECTED);
	return ret;
}

API int rdma_establish(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, confirm_reply(id));
}

static int send_reply(struct id *id, const struct rdma_conn_param *given)
{
	struct ucma_abi_accept command = { 0 };
	int ret;

	if (id->state != ID_REQUESTED)
		return refuse(id, EINVAL, "the id has no request that awaits an answer");
	ret = conn_param_for_accept(id, given, &command.conn_param);
	if (ret)
		return ret;
	if (id->pub.qp && !id_is_datagram(id))
		ret = qp_connect(id, &command.conn_param);
	if (ret)
		return ret;

	command.ece = ece_for_reply(id);
	ret = ucma_accept(id_handle(id), id, &command);
	if (ret) {
		qp_fail(id);
		return ret;
	}
	id_set_state(id, ID_ACCEPTED);
	id->has_cookie = true;
	qkey_finalize(id);
	return 0;
}

static int accept_request(struct id *id, const struct rdma_conn_param *given)
{
	struct operation op = operation_of(OPERATION_ACCEPT, NULL);
	int ret = id_is_datagram(id) ? 0 : operation_prepare(id, &op);

	if (!ret && !operation_is_resumable(id, &op))
		ret = send_reply(id, given);
	if (ret || !id_is_datagram(id))
		return operation_finish(id, &op, ret);
	/* Nothing follows the answer to a datagram lookup. */
	id_drop_current_event(id);
	return 0;
}

API int rdma_accept(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, accept_request(id, conn_param));
}

static int send_rejection(struct id *id, enum ucma_reject_reason reason, const void *data,
			  uint8_t size)
{
	int ret = id_need_device(id);

	if (!data)
		size = 0;
	if (ret)
		return ret;
	ret = conn_param_check_reject(id, size);
	if (ret)
		return ret;
	ret = ucma_reject(id_handle(id), reason, data, size);
	if (ret)
		return ret;
	id_set_state(id, ID_CLOSED);
	deadlines_end(id, NULL);
	return 0;
}

API int rdma_reject(struct rdma_cm_id *pub, const void *private_data, uint8_t private_data_len)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id,
			  send_rejection(id, UCMA_REJECT_CONSUMER, private_data, private_data_len));
}

API int rdma_reject_ece(struct rdma_cm_id *pub, const void *private_data, uint8_t private_data_len)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(
		id, send_rejection(id, UCMA_REJECT_VENDOR_OPTION, private_data, private_data_len));
}

API int rdma_notify(struct rdma_cm_id *pub, enum ibv_event_type event)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, ucma_notify(id_handle(id), event));
}

static int send_disconnect(struct id *id)
{
	int ret = id_need_device(id);

	if (ret)
		return ret;
	id_end_peer_watch(id);
	ret = qp_stop_for_disconnect(id);
	return ret ? ret : ucma_disconnect(id_handle(id));
}

static int disconnect(struct id *id)
{
	/* The command also succeeds in states in which no event will follow. */
	const bool has_event =
		(id->state == ID_CONNECTED || id->state == ID_ACCEPTED) && !id_is_datagram(id);
	struct operation op = operation_of(OPERATION_DISCONNECT, NULL);
	int ret = has_event ? operation_prepare(id, &op) : 0;

	if (!ret && !operation_is_resumable(id, &op))
		ret = send_disconnect(id);
	return has_event ? operation_finish(id, &op, ret) : ret;
}

API int rdma_disconnect(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, disconnect(id));
}
