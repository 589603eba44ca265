// SPDX-License-Identifier: BSD-2-Clause
/* Options of an id. */
#include "id.h"
#include "util/api.h"

static int set_option(struct id *id, int level, int name, const void *value, size_t size)
{
	if ((!value && size) || (uint32_t)size != size)
		return refuse(id, EINVAL, "the option's value is NULL or its size absurd");
	return ucma_set_option(id_handle(id), level, name, value, (uint32_t)size);
}

API int rdma_set_option(struct rdma_cm_id *pub, int level, int optname, void *optval, size_t optlen)
{
	struct id *id = id_of(pub);

	return api_result(id, id_locked(id, set_option(id, level, optname, optval, optlen)));
}
