// SPDX-License-Identifier: BSD-2-Clause
#include "common/verbs.h"

#include <errno.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/siw-abi.h>
#include <unistd.h>

#include "common/preload_hooks.h"
#include "common/trace.h"

enum {
	/* The kernel gives each CQ the first free page, and pages are at least this long. */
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

/* Creates a one-page CQ without the provider, which would refuse the very offset that is wanted. */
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

/*
 * Soft-iWARP's provider takes one mmap offset for a mark of failure, yet the kernel hands that
 * offset out like any other. A queue that lands there cannot be created, and nor can later ones.
 * Call this after a failure. Returns true if the offset was the cause and is now occupied for good.
 */
static bool occupy_siw_offset(struct ibv_context *verbs)
{
	struct created_cq cq = { 0 };
	struct ibv_device_attr device;
	uint32_t fillers[MOST_CQS];
	size_t count = 0;

	/* The refused offset is the one failure for which the provider sets no errno. */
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

struct ibv_cq *verbs_create_cq(struct ibv_context *verbs, int entries, void *context,
			       struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;

	do {
		errno = 0;
		cq = ibv_create_cq(verbs, entries, context, channel, 0);
	} while (!cq && occupy_siw_offset(verbs));
	return cq;
}

struct ibv_qp *verbs_create_qp(struct ibv_context *verbs, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp;

	do {
		errno = 0;
		qp = ibv_create_qp_ex(verbs, attr);
	} while (!qp && occupy_siw_offset(verbs));
	return qp;
}

struct ibv_srq *verbs_create_srq(struct ibv_context *verbs, struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq *srq;

	do {
		errno = 0;
		srq = ibv_create_srq_ex(verbs, attr);
	} while (!srq && occupy_siw_offset(verbs));
	return srq;
}

struct ibv_comp_channel *comp_channel_create(struct ibv_context *verbs)
{
	struct ibv_comp_channel *channel = verbs_new(ibv_create_comp_channel(verbs));

	if (channel)
		channel->fd = fd_hide(channel->fd);
	return channel;
}

/* `argument` is what the kernel wrote, if anything. Mellanox's providers count events to arm a CQ.
 */
static void finish_event(void *argument)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is libibverbs's pointer */
	struct ibv_cq *cq =
		(void *)(uintptr_t)((struct ib_uverbs_comp_event_desc *)argument)->cq_handle;
	void (*tell_provider)(struct ibv_cq * cq);

	if (!cq)
		return;
	memcpy(&tell_provider, &cq->context->ops._compat_cq_event, sizeof(tell_provider));
	tell_provider(cq);
	ibv_ack_cq_events(cq, 1);
}

/*
 * Before glibc 2.41, a cancellation can come after read() has taken the event. ibv_get_cq_event()
 * would lose it, and ibv_destroy_cq() then waits for ever. So this does the same work itself.
 */
static int read_event(int fd)
{
	struct ib_uverbs_comp_event_desc event = { 0 };
	int ret;

	pthread_cleanup_push(finish_event, &event);
	ret = read(fd, &event, sizeof(event)) == sizeof(event) ? 0 : last_error();
	pthread_cleanup_pop(1);
	return ret;
}

int comp_channel_take_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	/* libibverbs sets this for every provider. The simulator does not, and loses no event. */
	if (channel->context->ops._compat_cq_event)
		return read_event(channel->fd);
	if (ibv_get_cq_event(channel, &cq, &context))
		return last_error();
	ibv_ack_cq_events(cq, 1);
	return 0;
}
