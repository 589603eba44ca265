// SPDX-License-Identifier: BSD-2-Clause
/* Options of an id. */
#include "cm/id/call.h"
#include "cm/id/id.h"
#include "cm/id/qkey.h"
#include "common/clock.h"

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

	ret = ucma_set_option(id_handle(id), level, name, value, (uint32_t)size);
	if (!ret && level == RDMA_OPTION_IB && name == RDMA_OPTION_IB_PATH)
		id->route_state = ROUTE_WITH_KERNEL;
	if (!ret && level == RDMA_OPTION_ID && name == RDMA_OPTION_ID_TOS && size)
		id->type_of_service = *(const uint8_t *)value;
	return ret;
}

API int rdma_set_option(struct rdma_cm_id *pub, int level, int optname, void *optval, size_t optlen)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, set_option(id, level, optname, optval, optlen)));
}
