// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: link-sender [NAME=VALUE]... [HOST]...
 *
 * Sends numbered messages to a receiver on each host, or to one on its own host, over QPs that are
 * connected by hand. The settings are in `settings`. Each receiver is this program again, and
 * checks every byte. Prints a line of JSON for each receiver.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/macros.h"

#define NEED(condition) ((condition) ? (void)0 : err(2, "line %d: %s", __LINE__, #condition))

enum {
	MAX_PEERS = 4,
	GRH_SIZE = 40,
	QKEY = 0x1234,
	GROUP_LID = 0xc001,
	GROUP_QP = 0xffffff,
	IMMEDIATE = 0x1020304,
	ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
		 IBV_ACCESS_REMOTE_ATOMIC,
};

static struct {
	int device, type, opcode, count, size, depth, timeout, retry_cnt, rnr_retry;
	int sleeps;    /* in ibv_get_cq_event(), instead of polling */
	int linger_ms; /* how long a receiver waits for stragglers */
	int receives;  /* how many are posted, if not one for each message */
	int rkey_error;
	int abandons;  /* the sender closes its QPs right after posting */
	int multicast; /* only the first QP sends, to a group of all receivers */
} settings = { 0, IBV_QPT_RC, IBV_WR_SEND, 1, 64, 1, 14, 7, 7, 0, 0, -1, 0, 0, 0 };

static const char *const names[] = {
	"device",    "type",	 "opcode",     "count",	    "size",
	"depth",     "timeout",	 "retry_cnt",  "rnr_retry", "sleeps",
	"linger_ms", "receives", "rkey_error", "abandons",  "multicast"
};

struct card {
	union ibv_gid gid;
	uint64_t address;
	uint32_t qp_number;
	uint32_t rkey;
	uint16_t lid;
};

struct end {
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint8_t *bytes;
	struct card peer;
	int socket;
	int posted, completed, flushed, status;
	int64_t finished;
};

static const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };
static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct ibv_pd *pd;
static struct ibv_cq *cq;

static size_t slot_size(void)
{
	return (size_t)settings.size + GRH_SIZE;
}

static uint8_t *slot(const struct end *end, int number)
{
	return end->bytes + (size_t)number * slot_size();
}

static void fill(uint8_t *bytes, int number)
{
	for (int i = 0; i < settings.size; i++)
		bytes[i] = (uint8_t)(number + i % 251);
	memcpy(bytes, &(int){ number + 1 }, sizeof(int));
}

/* Returns the number of the message, or -1 if there is none. */
static int check(const uint8_t *bytes)
{
	int number;

	memcpy(&number, bytes, sizeof(number));
	for (int i = sizeof(number); number && i < settings.size; i++)
		NEED(bytes[i] == (uint8_t)(number - 1 + i % 251));
	return number - 1;
}

static void open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	NEED(devices && (context = ibv_open_device(devices[settings.device])));
	NEED((pd = ibv_alloc_pd(context)) && (channel = ibv_create_comp_channel(context)));
	NEED(cq = ibv_create_cq(context, MAX_PEERS * settings.count, NULL, channel, 0));
	ibv_free_device_list(devices);
}

static void bring_up(struct end *end, bool is_global)
{
	const bool is_rc = settings.type == IBV_QPT_RC;
	const bool is_ud = settings.type == IBV_QPT_UD;
	const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		(is_ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
			(is_rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		IBV_QP_SQ_PSN | (is_rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
						 IBV_QP_MAX_QP_RD_ATOMIC
				       : 0),
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_1024,
		.qkey = QKEY,
		.dest_qp_num = end->peer.qp_number,
		.qp_access_flags = ACCESS,
		.ah_attr = { .grh = { .dgid = end->peer.gid, .hop_limit = 64 },
			     .dlid = end->peer.lid,
			     .is_global = is_global,
			     .port_num = 1 },
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 1,
		.port_num = 1,
		.timeout = (uint8_t)settings.timeout,
		.retry_cnt = (uint8_t)settings.retry_cnt,
		.rnr_retry = (uint8_t)settings.rnr_retry,
	};

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		attr.qp_state = IBV_QPS_INIT + i;
		NEED(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | masks[i]));
	}
	NEED(end->ah = ibv_create_ah(pd, &attr.ah_attr));
}

static void connect_end(struct end *end)
{
	const size_t size = slot_size() * (size_t)settings.count;
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { (uint32_t)settings.depth, (uint32_t)settings.count, 1, 1, 0 },
		.qp_type = settings.type,
		.sq_sig_all = 1,
	};
	struct ibv_port_attr port;
	struct card own = { 0 };

	NEED((end->bytes = calloc(1, size)) &&
	     (end->mr = ibv_reg_mr(pd, end->bytes, size, ACCESS)));
	NEED(end->qp = ibv_create_qp(pd, &init));
	NEED(!ibv_query_port(context, 1, &port) && !ibv_query_gid(context, 1, 0, &own.gid));
	own.address = (uintptr_t)end->bytes;
	own.qp_number = end->qp->qp_num;
	own.rkey = end->mr->rkey;
	own.lid = port.lid;
	NEED(write(end->socket, &own, sizeof(own)) == sizeof(own));
	NEED(recv(end->socket, &end->peer, sizeof(own), MSG_WAITALL) == sizeof(own));
	if (settings.multicast)
		end->peer = (struct card){ .gid = group, .qp_number = GROUP_QP, .lid = GROUP_LID };
	bring_up(end, !port.lid || settings.multicast);
}

static bool uses_receives(void)
{
	return settings.opcode == IBV_WR_SEND || settings.opcode == IBV_WR_SEND_WITH_IMM ||
	       settings.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool is_atomic(void)
{
	return settings.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
	       settings.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static void print_arrivals(const struct end *end)
{
	const int lead = settings.type == IBV_QPT_UD ? GRH_SIZE : 0;
	const char *separator = "";
	struct ibv_wc wc;

	printf("[");
	for (int i = 0; i < settings.count && settings.opcode != IBV_WR_RDMA_READ && !is_atomic();
	     i++) {
		int number;

		if (uses_receives() && (ibv_poll_cq(cq, 1, &wc) != 1 || wc.status))
			break;
		number = check(slot(end, i) + lead);
		if (number < 0)
			continue;
		printf("%s%d", separator, number);
		separator = ",";
	}
	printf("]");
}

/* The simulator's thread does the work, while this one waits for the sender to finish. */
static int receive(void)
{
	struct end end = { .socket = STDIN_FILENO };
	struct ibv_recv_wr *bad;

	open_device();
	connect_end(&end);
	NEED(!settings.multicast || !ibv_attach_mcast(end.qp, &group, GROUP_LID));
	for (int i = 0; i < (settings.receives < 0 ? settings.count : settings.receives); i++) {
		struct ibv_sge sge = { (uintptr_t)slot(&end, i), (uint32_t)slot_size(),
				       end.mr->lkey };

		if (settings.opcode == IBV_WR_RDMA_READ)
			fill(slot(&end, i), i);
		NEED(!ibv_post_recv(end.qp, &(struct ibv_recv_wr){ .sg_list = &sge, .num_sge = 1 },
				    &bad));
	}
	NEED(write(end.socket, "", 1) == 1 && read(end.socket, &(char){ 0 }, 1) == 0);
	poll(NULL, 0, settings.linger_ms);
	NEED(!settings.multicast || !ibv_detach_mcast(end.qp, &group, GROUP_LID));
	NEED(!ibv_destroy_qp(end.qp));
	print_arrivals(&end);
	return 0;
}

static int start_receiver(char *host, char *program)
{
	char *command[] = { (char[]){ "rdma-sim" },
			    (char[]){ "--host" },
			    host,
			    program,
			    (char[]){ "receiver" },
			    NULL };
	char **start = host ? command : command + 3;
	int fds[2];

	NEED(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
	if (!fork()) {
		dup2(fds[1], STDIN_FILENO);
		dup2(fds[1], STDOUT_FILENO);
		execvp(*start, start);
		err(2, "%s", *start);
	}
	close(fds[1]);
	NEED(write(fds[0], &settings, sizeof(settings)) == sizeof(settings));
	return fds[0];
}

static void post_next(struct end *end, uint64_t id)
{
	const int number = end->posted++;
	struct ibv_sge sge = { (uintptr_t)slot(end, number), (uint32_t)settings.size,
			       end->mr->lkey };
	struct ibv_send_wr wr = { .wr_id = id,
				  .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = settings.opcode,
				  .imm_data = htobe32(IMMEDIATE) };
	struct ibv_send_wr *bad;

	if (settings.type == IBV_QPT_UD) {
		wr.wr.ud.ah = end->ah;
		wr.wr.ud.remote_qpn = end->peer.qp_number;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (is_atomic()) {
		/* Both kinds count up by one. */
		wr.wr.atomic.remote_addr = end->peer.address;
		wr.wr.atomic.compare_add =
			settings.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 1 : number;
		wr.wr.atomic.swap = (uint64_t)number + 1;
		wr.wr.atomic.rkey = end->peer.rkey;
	} else {
		wr.wr.rdma.remote_addr = end->peer.address + (uint64_t)number * slot_size();
		wr.wr.rdma.rkey = end->peer.rkey + (uint32_t)settings.rkey_error;
	}
	NEED(!ibv_post_send(end->qp, &wr, &bad));
}

static struct ibv_wc next_completion(void)
{
	struct ibv_wc wc;
	void *unused;

	while (!ibv_poll_cq(cq, 1, &wc)) {
		if (!settings.sleeps)
			continue;
		NEED(!ibv_req_notify_cq(cq, 0));
		if (ibv_poll_cq(cq, 1, &wc))
			break;
		NEED(!ibv_get_cq_event(channel, &cq, &unused));
		ibv_ack_cq_events(cq, 1);
	}
	return wc;
}

/* False once the end has nothing in flight. */
static bool take_completion(struct end *end, const struct ibv_wc *wc)
{
	if (end->status) {
		NEED(wc->status == IBV_WC_WR_FLUSH_ERR);
		end->flushed++;
	} else if (wc->status) {
		end->status = (int)wc->status;
	} else {
		const uint8_t *bytes = slot(end, end->completed);

		if (settings.opcode == IBV_WR_RDMA_READ)
			NEED(check(bytes) == end->completed);
		if (is_atomic())
			NEED(!memcmp(bytes, &(uint64_t){ (uint64_t)end->completed },
				     sizeof(uint64_t)));
		end->completed++;
		if (end->posted < settings.count)
			post_next(end, wc->wr_id);
	}
	end->finished = clock_now_ns();
	return end->completed + !!end->status + end->flushed < end->posted;
}

static void report(const struct end *end, int64_t start)
{
	char text[4096];
	bool has_answered = false;
	ssize_t size;

	printf("{\"completed\": %d, \"status\": %d, \"flushed\": %d, \"ms\": %.3f, \"arrived\": ",
	       end->completed, end->status, end->flushed,
	       (double)(end->finished - start) / NS_PER_MS);
	shutdown(end->socket, SHUT_WR);
	for (; (size = read(end->socket, text, sizeof(text))) > 0; has_answered = true)
		printf("%.*s", (int)size, text);
	printf("%s}\n", has_answered ? "" : "null");
}

/* `then` is a shell command to run once the first requests are posted, or NULL. */
static int send_all(struct end *ends, int count, const char *then)
{
	const int senders = settings.multicast ? 1 : count;
	int busy = settings.abandons ? 0 : senders;
	int64_t start;
	int status;

	for (int i = 0; i < count; i++) {
		connect_end(&ends[i]);
		for (int j = 0; j < settings.count && settings.opcode != IBV_WR_RDMA_READ; j++)
			fill(slot(&ends[i], j), j);
		NEED(read(ends[i].socket, &(char){ 0 }, 1) == 1);
	}
	start = clock_now_ns();
	for (int i = 0; i < senders; i++)
		while (ends[i].posted < settings.depth && ends[i].posted < settings.count)
			post_next(&ends[i], (uint64_t)i);
	/* NOLINTNEXTLINE(cert-env33-c): the test gives the command */
	NEED(!then || !system(then));
	while (busy) {
		const struct ibv_wc wc = next_completion();

		busy -= !take_completion(&ends[wc.wr_id], &wc);
	}
	for (int i = 0; i < count; i++)
		NEED(!ibv_destroy_qp(ends[i].qp));
	for (int i = 0; i < count; i++)
		report(&ends[i], start);
	while (wait(&status) > 0)
		NEED(!status || status == SIGKILL);
	return 0;
}

static void set(const char *name, const char *value)
{
	_Static_assert(sizeof(settings) == ARRAY_SIZE(names) * sizeof(int), "each has a name");
	const int number = (int)strtol(value, NULL, 0);
	size_t i = 0;

	while (strcmp(names[i], name) != 0)
		NEED(++i < ARRAY_SIZE(names));
	memcpy((char *)&settings + i * sizeof(int), &number, sizeof(number));
}

int main(int argc, char **argv)
{
	struct end ends[MAX_PEERS] = { 0 };
	const char *then = NULL;
	int count = 0;

	if (argc == 2 && !strcmp(argv[1], "receiver")) {
		NEED(read(STDIN_FILENO, &settings, sizeof(settings)) == sizeof(settings));
		return receive();
	}
	for (int i = 1; i < argc; i++) {
		char *value = argv[i];
		char *name = strsep(&value, "=");

		NEED(count < MAX_PEERS);
		if (!value)
			ends[count++].socket = start_receiver(name, argv[0]);
		else if (!strcmp(name, "then"))
			then = value;
		else
			set(name, value);
	}
	if (!count)
		ends[count++].socket = start_receiver(NULL, argv[0]);
	open_device();
	return send_all(ends, count, then);
}
