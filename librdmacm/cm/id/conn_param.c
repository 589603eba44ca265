// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include <sys/param.h>

#include "common/ip_header.h"

enum message {
	REQUEST,
	REPLY,
	REJECTION,
};

enum {
	MAX_RETRIES = 7
};

static inline size_t private_data_limit(const struct id *id, enum message message)
{
	static const uint8_t connected[] = { [REQUEST] = 92, [REPLY] = 196, [REJECTION] = 148 };
	static const uint8_t datagram[] = { [REQUEST] = 216, [REPLY] = 136, [REJECTION] = 136 };
	const size_t room = id_is_datagram(id) ? datagram[message] : connected[message];

	if (id->device->is_iwarp)
		return id->device->max_iwarp_private_data;
	if (message == REQUEST && id->pub.route.addr.src_addr.sa_family != AF_IB)
		return room - RDMA_IP_HEADER_SIZE;
	return room;
}

static inline int check_size(const struct id *id, enum message message, size_t size)
{
	const size_t limit = private_data_limit(id, message);

	if (size > limit)
		return refuse(id, EINVAL, "%zu bytes of private data, where %zu fit", size, limit);
	return 0;
}

int conn_param_check_reject(const struct id *id, size_t size)
{
	return check_size(id, REJECTION, size);
}

static ALWAYS_INLINE int fill_private_data(const struct id *id, enum message message,
					   const struct rdma_conn_param *given,
					   struct ucma_abi_conn_param *param)
{
	const size_t prefix = message == REQUEST ? id->conn.prefix_size : 0;
	/* Programs leave the length unset beside a NULL pointer. */
	const size_t size = given->private_data ? given->private_data_len : 0;
	const int ret = check_size(id, message, prefix + size);

	if (ret)
		return ret;
	if (prefix)
		memcpy(param->private_data, id->conn.prefix, prefix);
	if (size)
		memcpy(param->private_data + prefix, given->private_data, size);
	param->private_data_len = (uint8_t)(prefix + size);
	return 0;
}

static inline int choose_depth(const struct id *id, const char *name, uint8_t given, uint8_t limit,
			       uint8_t requested, uint8_t *depth)
{
	if (given == RDMA_MAX_RESP_RES) {
		*depth = MIN(limit, requested);
		return 0;
	}
	/* Programs in the other port spaces have always got away with leaving the depths unset. */
	if (given > limit && id->pub.ps == RDMA_PS_TCP)
		return refuse(id, EINVAL, "%s is %u, but the device allows %u", name, given, limit);
	*depth = given;
	return 0;
}

static ALWAYS_INLINE int fill(const struct id *id, enum message message,
			      const struct rdma_conn_param *given,
			      struct ucma_abi_conn_param *param)
{
	static const struct rdma_conn_param defaults = {
		.responder_resources = RDMA_MAX_RESP_RES,
		.initiator_depth = RDMA_MAX_INIT_DEPTH,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
	};
	const struct ibv_qp *qp = id->pub.qp;
	const bool replying = message == REPLY;
	int ret;

	if (!given)
		given = &defaults;
	param->qp_num = qp ? qp->qp_num : given->qp_num;
	/* Never given->qkey, which programs built with upstream's header lack. */
	param->qkey = replying && qkey_applies(id) ? id->qkey.chosen : 0;
	param->srq = qp ? qp->srq != NULL : given->srq;
	param->flow_control = given->flow_control;
	param->retry_count = given->retry_count;
	param->rnr_retry_count = given->rnr_retry_count;

	ret = choose_depth(id, "responder_resources", given->responder_resources,
			   id->device->max_responder_resources,
			   replying ? id->conn.requested_responder_resources : UINT8_MAX,
			   &param->responder_resources);
	if (ret)
		return ret;
	ret = choose_depth(
		id, "initiator_depth", given->initiator_depth, id->device->max_initiator_depth,
		replying ? id->conn.requested_initiator_depth : UINT8_MAX, &param->initiator_depth);
	return ret ? ret : fill_private_data(id, message, given, param);
}

/* On AF_IB the kernel leaves the IP header to the library, yet the receiving kernel reads one. */
NOINLINE static void finish_native_request(const struct id *id, struct ucma_abi_conn_param *param)
{
	const char *objection = ip_header_objection(param->private_data, param->private_data_len);
	const __be16 port = sockaddr_port(&id->pub.route.addr.src_addr);
	union sockaddr_any src;
	union sockaddr_any dst;

	if (objection)
		trace_error(id, "unfit AF_IB private data: %s", objection);
	/* rdma_getaddrinfo() could not know the port that the bind would pick. */
	if (!ip_header_parse(param->private_data, id->conn.prefix_size, &src, &dst) &&
	    !sockaddr_port(&src.sa))
		memcpy(param->private_data + offsetof(struct ip_header, src_port), &port,
		       sizeof(port));
}

int conn_param_for_connect(const struct id *id, const struct rdma_conn_param *given,
			   struct ucma_abi_conn_param *param)
{
	int ret;

	if (!given && !id->pub.qp && id->pub.ps == RDMA_PS_TCP)
		return refuse(id, EINVAL, "connecting needs id->qp, or parameters that name a QP");
	ret = fill(id, REQUEST, given, param);
	if (!ret && id->pub.route.addr.src_addr.sa_family == AF_IB)
		finish_native_request(id, param);
	return ret;
}

int conn_param_for_accept(const struct id *id, const struct rdma_conn_param *given,
			  struct ucma_abi_conn_param *param)
{
	if (!given && !id->pub.qp)
		return refuse(id, EINVAL, "accepting needs id->qp, or parameters that name a QP");
	return fill(id, REPLY, given, param);
}

void conn_param_note_request(struct id *id, const struct ucma_abi_conn_param *request)
{
	id->conn.requested_responder_resources = request->responder_resources;
	id->conn.requested_initiator_depth = request->initiator_depth;
}

int conn_param_keep_prefix(struct id *id, const void *prefix, size_t size)
{
	if (!size)
		return 0;
	if (!prefix || size > UINT8_MAX)
		return refuse(id, EINVAL, "ai_connect is NULL or longer than any private data");
	id->conn.prefix = memory_duplicate(prefix, size);
	if (!id->conn.prefix)
		return -ENOMEM;
	id->conn.prefix_size = (uint8_t)size;
	return 0;
}

void conn_param_drop_prefix(struct id *id)
{
	if (!id->conn.prefix)
		return;
	free(id->conn.prefix);
	id->conn.prefix = NULL;
	id->conn.prefix_size = 0;
}
