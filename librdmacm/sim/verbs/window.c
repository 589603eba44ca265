/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory windows of types 1 and 2B. */
#include "sim/verbs/memory.h"

struct window {
	struct ibv_mw ibv;
	uint32_t key; /* its tag may be outdated; 0 once the context is closed */
};

static unsigned int window_count;

bool windows_exist(void)
{
	return window_count;
}

struct ibv_mw *operation_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct window *window;
	struct region *region;
	int ret;

	verbs_enter();
	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return verbs_leave_with(
			NULL,
			verbs_refuse(EINVAL, "there is no memory window of type %d", (int)type));
	window = object_new(pd->context, OBJECT_MW, sizeof(*window), &ret);
	if (!window)
		return verbs_leave_with(NULL, ret);
	ret = key_allocate(&window->key);
	if (ret) {
		object_free(window);
		return verbs_leave_with(NULL, ret);
	}
	region = key_slot(window->key);
	region->kind = type == IBV_MW_TYPE_1 ? REGION_WINDOW_1 : REGION_WINDOW_2;
	region->domain = pd_of(pd)->domain;
	window->ibv =
		(struct ibv_mw){ pd->context, pd, window->key, object_handle(pd->context), type };
	pd_count_user(pd, 1);
	window_count++;
	return verbs_leave_with(window, 0);
}

static void unbind(struct region *window)
{
	if (window->mr)
		window->mr->windows--;
	window->mr = NULL;
}

static void retire(struct window *window)
{
	if (!window->key)
		return;
	unbind(key_slot(window->key));
	key_free(window->key);
	window->key = 0;
	window_count--;
}

int operation_dealloc_mw(struct ibv_mw *mw)
{
	verbs_enter();
	retire(container_of(mw, struct window, ibv));
	pd_count_user(mw->pd, -1);
	object_free(mw);
	return verbs_leave(0);
}

void windows_retire_all(struct ibv_context *context)
{
	for (struct window *window = NULL; (window = object_next(OBJECT_MW, window));)
		if (window->ibv.context == context)
			retire(window);
}

static const char *check_backing(const struct region *window, const struct region *backing,
				 const struct window_bind *bind)
{
	if (!backing || backing->kind != REGION_MEMORY)
		return "the window's MR does not exist";
	if (backing->domain != window->domain)
		return "the window and its MR belong to different PDs";
	if (!(backing->access & IBV_ACCESS_MW_BIND))
		return "the MR lacks IBV_ACCESS_MW_BIND";
	if (backing->access & IBV_ACCESS_ZERO_BASED)
		return "a window cannot be bound to a zero-based MR";
	if (bind->access & IBV_ACCESS_ZERO_BASED && window->kind == REGION_WINDOW_1)
		return "only a type 2 window can be zero-based";
	if (bind->access & REMOTE_CHANGES && !(backing->access & IBV_ACCESS_LOCAL_WRITE))
		return "a window for remote writes or atomics needs an MR with "
		       "IBV_ACCESS_LOCAL_WRITE";
	if (!region_covers(backing, bind->address, bind->length))
		return "the window is outside the MR's bounds";
	return NULL;
}

const char *window_bind(const struct ibv_qp *qp, const struct window_bind *bind, uint32_t new_key)
{
	struct region *window = key_slot(bind->window_key);
	const struct region *backing = key_region(bind->mr_key);
	const char *why;

	if (!window || window->kind < REGION_WINDOW_1)
		return "the memory window does not exist";
	if (window->domain != pd_of(qp->pd)->domain)
		return "the memory window and the QP belong to different PDs";
	if (window->kind == REGION_WINDOW_2 && (window->mr || !bind->length))
		return "a type 2 window must be invalidated before it is bound again, and cannot "
		       "be empty";
	why = bind->length ? check_backing(window, backing, bind) : NULL;
	if (why)
		return why;
	unbind(window);
	window->tag = (uint8_t)new_key;
	if (!bind->length)
		return NULL;
	window->mr = backing->mr;
	window->mr->windows++;
	window->start = backing->start + (uintptr_t)(bind->address - backing->iova);
	window->iova = bind->access & IBV_ACCESS_ZERO_BASED ? 0 : bind->address;
	window->length = bind->length;
	window->access = bind->access & REMOTE_RIGHTS;
	window->qp_number = qp->qp_num;
	return NULL;
}

const char *window_invalidate(const struct ibv_pd *pd, uint32_t key, const struct ibv_qp *peers_qp)
{
	struct region *window = key_region(key);

	if (!window || window->kind != REGION_WINDOW_2)
		return "the key to invalidate is not that of a type 2 memory window";
	if (window->domain != ((const struct pd *)pd)->domain)
		return "the memory window to invalidate belongs to another PD";
	if (peers_qp && window->mr && window->qp_number != peers_qp->qp_num)
		return "the memory window to invalidate is bound to another QP";
	unbind(window);
	return NULL;
}
