// SPDX-License-Identifier: BSD-2-Clause
/*
 * A preload that makes the device misbehave in the way that the variable FAULT names:
 *
 *   damage-send, damage-write  the last byte of each message of over 100 bytes is wrong
 *   short-read                 a read fetches 8 bytes too few
 *   long-write                 a write carries a byte too many
 *   right-qkey                 datagrams get through whatever their qkey is
 *   crash-write, hang-write    posting a write crashes, or never returns
 *   hang-all                   creating a completion channel never returns
 *   hang-open                  opening a device never returns
 *   kill-parent                posting a write kills the whole program
 *   fickle-ece                 a QP has another ECE vendor each time it is asked
 *   no-xrc-or-ece              the device lacks both
 *   tcp-has-port               TCP takes the port of each process's first two ids that listen or
 *                              connect
 */
#define RDMA_CMA_NO_INLINE
#include <dlfcn.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int (*real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

static bool is(const char *fault)
{
	const char *wanted = getenv("FAULT");

	return wanted && !strcmp(wanted, fault);
}

static void hang_if(bool condition)
{
	if (!condition)
		return;
	for (;;)
		pause();
}

static void spoil_write(struct ibv_sge *sge)
{
	hang_if(is("hang-write"));
	if (is("long-write"))
		sge->length++;
	if (is("kill-parent")) {
		kill(getppid(), SIGKILL);
		hang_if(true);
	}
	if (is("crash-write")) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		raise(SIGSEGV);
	}
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	const bool is_write =
		wr->opcode == IBV_WR_RDMA_WRITE || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	struct ibv_sge *sge = wr->num_sge ? &wr->sg_list[wr->num_sge - 1] : NULL;

	if (sge && sge->length > 100 && is(is_write ? "damage-write" : "damage-send") &&
	    wr->opcode != IBV_WR_RDMA_READ)
		((uint8_t *)(uintptr_t)sge->addr)[sge->length - 1]++;
	if (sge && is_write)
		spoil_write(sge);
	if (sge && sge->length > 100 && wr->opcode == IBV_WR_RDMA_READ && is("short-read"))
		sge->length -= 8;
	if (qp->qp_type == IBV_QPT_UD && is("right-qkey"))
		wr->wr.ud.remote_qkey = 0x80000000;
	return real_post_send(qp, wr, bad);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *(*real)(struct ibv_device *) = dlsym(RTLD_NEXT, "ibv_open_device");
	struct ibv_context *context;

	hang_if(is("hang-open"));
	context = real(device);
	if (context) {
		real_post_send = context->ops.post_send;
		context->ops.post_send = post_send;
	}
	return context;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct ibv_comp_channel *(*real)(struct ibv_context *) =
		dlsym(RTLD_NEXT, "ibv_create_comp_channel");

	hang_if(is("hang-all"));
	return real(context);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	int (*real)(struct ibv_context *, struct ibv_device_attr *) =
		dlsym(RTLD_NEXT, "ibv_query_device");
	const int error = real(context, device_attr);

	if (!error && is("no-xrc-or-ece"))
		device_attr->device_cap_flags &= ~(unsigned int)IBV_DEVICE_XRC;
	return error;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	int (*real)(struct ibv_qp *, struct ibv_ece *) = dlsym(RTLD_NEXT, "ibv_query_ece");
	const int error = is("no-xrc-or-ece") ? EOPNOTSUPP : real(qp, ece);
	static uint32_t queries;

	if (!error && is("fickle-ece"))
		ece->vendor_id -= queries++;
	return error;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	int (*real)(struct ibv_qp *, struct ibv_ece *) = dlsym(RTLD_NEXT, "ibv_set_ece");

	return is("fickle-ece") ? 0 : real(qp, ece);
}

static void give_port_to_tcp(const struct rdma_cm_id *id)
{
	static int taken;
	const struct sockaddr_in any = { .sin_family = AF_INET,
					 .sin_port = id->route.addr.src_sin.sin_port };
	int fd;

	if (!is("tcp-has-port") || taken++ >= 2)
		return;
	fd = socket(AF_INET, SOCK_STREAM, 0);
	if (fd < 0 || !any.sin_port)
		abort();
	/* If the bind fails, TCP has the port already. */
	if (!bind(fd, (const struct sockaddr *)&any, sizeof(any)))
		listen(fd, 1);
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	int (*real)(struct rdma_cm_id *, int) = dlsym(RTLD_NEXT, "rdma_listen");

	give_port_to_tcp(id);
	return real(id, backlog);
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	int (*real)(struct rdma_cm_id *, struct rdma_conn_param *) =
		dlsym(RTLD_NEXT, "rdma_connect");

	give_port_to_tcp(id);
	return real(id, conn_param);
}
