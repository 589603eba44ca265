// SPDX-License-Identifier: BSD-2-Clause
/* The options of an id. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

static int set_flag(struct cm_id *id, uint32_t name, const uint8_t *value)
{
	int on;

	memcpy(&on, value, sizeof(on));
	if (name == RDMA_OPTION_ID_REUSEADDR) {
		if (on ? id->stage == STAGE_LISTENING : id->stage != STAGE_NEW)
			return id_deny_stage(
				id,
				"REUSEADDR is set before listening, and cleared before binding");
		id->options.reuses_address = on;
		return 0;
	}
	if (id->stage != STAGE_NEW && id->stage != STAGE_BOUND)
		return id_deny_stage(id, "AFONLY is set before listening or resolving");
	id->options.one_family = on;
	id->options.has_one_family = true;
	return 0;
}

static int set_byte(struct cm_id *id, uint32_t name, uint8_t value)
{
	if (name == RDMA_OPTION_ID_TOS) {
		id->options.tos = value;
		return 0;
	}
	if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_XRC_SEND)
		return deny(EINVAL, "only a reliable connection has an ACK time-out");
	id->options.ack_timeout = value;
	id->options.has_ack_timeout = true;
	return 0;
}

int option_set(struct cm_id *id, uint32_t level, uint32_t name, const uint8_t *value, size_t size)
{
	const bool is_flag = name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY;
	const bool is_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;
	const size_t wanted = is_flag ? sizeof(int) : 1;

	if (level == RDMA_OPTION_IB && name == RDMA_OPTION_IB_PATH)
		return route_install(id, value, size);
	if (level != RDMA_OPTION_ID || !(is_flag || is_byte))
		return deny(ENOSYS, "there is no option %u at level %u", name, level);
	if (size != wanted)
		return deny(EINVAL, "the option's length is %zu, not %zu", wanted, size);
	return is_flag ? set_flag(id, name, value) : set_byte(id, name, *value);
}
