// SPDX-License-Identifier: BSD-2-Clause
/* Options of an id. */
#include "cm/event/route.h"
#include "cm/id/parts.h"
#include "cm/qp/qp.h"

static int set_qkey(struct id *id, const void *value, size_t size)
{
	uint32_t qkey;

	if (size != sizeof(qkey))
		return refuse(id, EINVAL, "a qkey is a uint32_t");
	memcpy(&qkey, value, sizeof(qkey));
	return qkey_choose(id, qkey);
}

static int set_timeout(struct id *id, const void *value, size_t size)
{
	int ms = -1;

	if (size == sizeof(ms))
		memcpy(&ms, value, sizeof(ms));
	if (ms < 0)
		return refuse(id, EINVAL, "a time-out is an int, and not negative");
	id->timeout = ms * NS_PER_MS;
	return 0;
}

static int set_option(struct id *id, int level, int name, const void *value, size_t size)
{
	int ret;

	if ((!value && size) || (uint32_t)size != size)
		return refuse(id, EINVAL, "the option's value is NULL or its size absurd");
	if (level == RDMA_OPTION_ID && name == RDMA_OPTION_ID_QKEY)
		return set_qkey(id, value, size);
	if (level == RDMA_OPTION_ID && name == RDMA_OPTION_ID_TIMEOUT)
		return set_timeout(id, value, size);
	if (level == RDMA_OPTION_IB && name == RDMA_OPTION_IB_PATH)
		return route_set_paths(id, value, size);

	ret = ucma_set_option(id_handle(id), level, name, value, (uint32_t)size);
	if (!ret)
		route_note_option(id, level, name, value, size);
	return ret;
}

/* rdma_get_recv_comp() sets the option around each sleep, so only a failure is traced. */
static int set_auto_flush_and_leave(struct id *id, const void *value, size_t size)
{
	int is_on, ret = 0;

	if (!value || size != sizeof(is_on))
		return call_leave_as("rdma_set_option", id,
				     refuse(id, EINVAL, "the value is an int"));
	memcpy(&is_on, value, sizeof(is_on));
	if (is_on)
		ret = qp_begin_wait(id);
	else
		qp_end_wait(id);
	if (ret)
		return call_leave_as("rdma_set_option", id, ret);
	id_unlock(id);
	return 0;
}

API int rdma_set_option(struct rdma_cm_id *pub, int level, int optname, void *optval, size_t optlen)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	if (level == RDMA_OPTION_ID && optname == RDMA_OPTION_ID_AUTO_FLUSH)
		return set_auto_flush_and_leave(id, optval, optlen);
	return call_leave(id, set_option(id, level, optname, optval, optlen));
}
