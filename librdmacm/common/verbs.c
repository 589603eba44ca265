// SPDX-License-Identifier: BSD-2-Clause
#include "common/siw_offset.h"

#include <rdma/ib_user_verbs.h>
#include <rdma/siw-abi.h>
#include <unistd.h>

#include "common/trace.h"

enum {
	/* The kernel gives each the first free page, and pages are at least this long. */
	MOST_CQS = SIW_INVAL_UOBJ_KEY / 4096 + 1,
};

struct created_cq {
	uint32_t handle;
	uint32_t entries;
	struct siw_uresp_create_cq driver;
};

static bool command(const struct ibv_context *verbs, uint32_t number, const void *request,
		    size_t size, size_t response_size)
{
	const struct ib_uverbs_cmd_hdr header = { number, (uint16_t)((sizeof(header) + size) / 4),
						  (uint16_t)(response_size / 4) };
	uint8_t message[sizeof(header) + sizeof(struct ib_uverbs_create_cq)];

	memcpy(message, &header, sizeof(header));
	memcpy(message + sizeof(header), request, size);
	return write(verbs->cmd_fd, message, sizeof(header) + size) > 0;
}

/* Past the provider, which would refuse the very one that is wanted. */
static bool create_page(const struct ibv_context *verbs, struct created_cq *cq)
{
	const struct ib_uverbs_create_cq request = { .response = (uintptr_t)cq,
						     .cqe = 1,
						     .comp_channel = -1 };

	*cq = (struct created_cq){ 0 };
	return command(verbs, IB_USER_VERBS_CMD_CREATE_CQ, &request, sizeof(request), sizeof(*cq));
}

static void destroy_page(const struct ibv_context *verbs, uint32_t handle)
{
	struct ib_uverbs_destroy_cq_resp response;
	const struct ib_uverbs_destroy_cq request = { (uintptr_t)&response, handle, 0 };

	command(verbs, IB_USER_VERBS_CMD_DESTROY_CQ, &request, sizeof(request), sizeof(response));
}

bool siw_offset_take(struct ibv_context *verbs)
{
	struct created_cq cq = { 0 };
	struct ibv_device_attr device;
	uint32_t fillers[MOST_CQS];
	size_t count = 0;

	/* It is the one failure for which the provider sets no errno. */
	if (errno || ibv_query_device(verbs, &device) || device.vendor_id != SIW_VENDOR_ID)
		return false;
	while (count < MOST_CQS && cq.driver.cq_key < SIW_INVAL_UOBJ_KEY && create_page(verbs, &cq))
		if (cq.driver.cq_key != SIW_INVAL_UOBJ_KEY)
			fillers[count++] = cq.handle;
	while (count)
		destroy_page(verbs, fillers[--count]);
	if (cq.driver.cq_key != SIW_INVAL_UOBJ_KEY)
		return false;
	trace_debug(NULL, "an idle CQ now holds the offset that Soft-iWARP's provider refuses");
	return true;
}
