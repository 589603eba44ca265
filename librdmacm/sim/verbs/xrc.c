/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * XRC domains, and their SRQs. A domain is only a name, which processes derive from the same file.
 *
 * A request goes to the process that has the receiving QP. If its SRQ is in another process, the
 * QP's process only grants the request, and the sender then takes it to the SRQ's.
 */
#include "sim/verbs/qp.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "sim/libc/session.h"
#include "sim/verbs/engine.h"

/* A granted message of which more packets are to come. Other senders' may arrive in between. */
struct partial_message {
	struct list_node node;
	uint32_t from_qp;
	struct receive receive;
};

static int name_domain(const struct context *context, int fd, uint32_t *name)
{
	static uint64_t last_private;
	uint64_t parts[4] = { context->device_index };
	struct stat file;

	if (fd == -1) {
		parts[1] = (uint64_t)session_number();
		parts[2] = ++last_private;
	} else if (fstat(fd, &file)) {
		return verbs_refuse(EBADF, "descriptor %d cannot name an XRC domain", fd);
	} else {
		parts[2] = file.st_dev;
		parts[3] = file.st_ino;
	}
	*name = (uint32_t)hash_bytes(1, parts, sizeof(parts));
	return 0;
}

static int check_request(const struct context *context, const struct ibv_xrcd_init_attr *attr,
			 uint32_t *name)
{
	int ret;

	if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
		return verbs_refuse(EINVAL, "an XRC domain needs a descriptor, or -1, and flags");
	if (attr->fd == -1 && !(attr->oflags & O_CREAT))
		return verbs_refuse(EINVAL, "an XRC domain without a file needs O_CREAT");
	ret = name_domain(context, attr->fd, name);
	if (ret || !(attr->oflags & O_EXCL))
		return ret;
	for (struct xrcd *other = NULL; (other = object_next(OBJECT_XRCD, other));)
		if (other->name == *name)
			return verbs_refuse(EINVAL,
					    "O_EXCL is given, but the file has an XRC domain");
	return 0;
}

struct ibv_xrcd *operation_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct xrcd *xrcd;
	uint32_t name = 0;
	int ret;

	verbs_enter();
	ret = check_request(context_of(context), attr, &name);
	xrcd = ret ? NULL : object_new(context, OBJECT_XRCD, sizeof(*xrcd), &ret);
	if (xrcd) {
		*xrcd = (struct xrcd){ .ibv = { context }, .name = name };
		object_set_creator(xrcd, __builtin_return_address(0));
	}
	return verbs_leave_with(xrcd, ret);
}

int operation_close_xrcd(struct ibv_xrcd *xrcd)
{
	verbs_enter();
	if (xrcd_of(xrcd)->users)
		return verbs_leave(verbs_refuse(EBUSY, "the XRC domain still has %u QPs or SRQs",
						xrcd_of(xrcd)->users));
	object_free(xrcd);
	return verbs_leave(0);
}

int xrc_add_srq(struct srq *srq, struct ibv_xrcd *xrcd, struct ibv_cq *cq)
{
	struct qp *holder = calloc(1, sizeof(*holder));
	int ret = holder ? engine_start() : -ENOMEM;

	if (!ret)
		ret = qp_table_add(holder);
	if (ret) {
		free(holder);
		return ret;
	}
	holder->ibv.context = srq->ibv.context;
	holder->ibv.qp_type = IBV_QPT_DRIVER;
	holder->shared = srq;
	srq->number_holder = holder;
	srq->xrcd = xrcd_of(xrcd);
	srq->xrcd->users++;
	srq->cq = cq;
	cq_count_user(cq, 1);
	return 0;
}

static void drop_partial(struct srq *srq, struct partial_message *partial)
{
	list_remove(&srq->partial_messages, &partial->node);
	munmap(partial, sizeof(*partial));
}

void xrc_remove_srq(struct srq *srq)
{
	struct partial_message *partial, *next;

	engine_drain();
	qp_table_remove(srq->number_holder);
	free(srq->number_holder);
	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp)) {
		if (qp->shared == srq) {
			qp->shared = NULL;
			qp->has_receive = false;
			qp->received_part = 0;
		}
	}
	list_for_each_safe(partial, next, &srq->partial_messages, node)
		drop_partial(srq, partial);
	srq->xrcd->users--;
	cq_count_user(srq->cq, -1);
}

int operation_get_srq_number(struct ibv_srq *srq, uint32_t *number)
{
	if (!srq_of(srq)->xrcd)
		return -verbs_refuse(EOPNOTSUPP, "only an XRC SRQ has a number");
	*number = srq_of(srq)->number_holder->ibv.qp_num;
	return 0;
}

const char *xrc_choose_srq(struct qp *qp, uint32_t srq_number)
{
	const struct qp *holder = qp_table_find(srq_number);

	if (!holder || holder->ibv.qp_type != IBV_QPT_DRIVER)
		return "no XRC SRQ has the request's remote_srqn";
	if (holder->shared->xrcd->name != qp->xrc_domain)
		return "the SRQ and the receiving QP are in different XRC domains";
	if (qp->has_receive && qp->shared != holder->shared)
		return "the previous message, for another SRQ, is incomplete";
	qp->shared = holder->shared;
	return NULL;
}

void xrc_resume_message(struct qp *stand_in, uint32_t from_qp)
{
	struct partial_message *partial;

	list_for_each(partial, &stand_in->shared->partial_messages, node) {
		if (partial->from_qp != from_qp)
			continue;
		stand_in->receive = partial->receive;
		stand_in->has_receive = true;
		drop_partial(stand_in->shared, partial);
		return;
	}
}

bool xrc_suspend_message(const struct qp *stand_in, uint32_t from_qp)
{
	struct partial_message *partial = mmap(NULL, sizeof(*partial), PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (partial == MAP_FAILED)
		return false;
	partial->from_qp = from_qp;
	partial->receive = stand_in->receive;
	list_prepend(&stand_in->shared->partial_messages, &partial->node);
	return true;
}
