// SPDX-License-Identifier: BSD-2-Clause
/* Datagrams: the client looks up the server's UD QPs and sends to them; the server answers. */
#include <err.h>
#include <errno.h>
#include <infiniband/ib.h>
#include <stdio.h>

#include "batch.h"

#define PORT 7174

static const char help[] =
	"Usage: udaddy [OPTION]...            (server)\n"
	"       udaddy -s SERVER [OPTION]...  (client)\n"
	"Exchange datagrams over UD QPs. Give both sides the same counts and size.\n"
	"\n" BATCH_CLIENT_HELP BATCH_HELP DATAGRAM_SPACE_HELP
	"  -P SPACE    the same by name: udp or ipoib\n"
	"  -k QKEY     with -f gid, the server's qkey, in decimal or as 0x...; a client insists on "
	"it\n"
	"              (default 0: a server has 0x01234567, and a client adopts the server's)\n"
	"  -w SECONDS  give up when no datagram comes for so long (default 30; 0 never)\n";

static int query_qkey(const struct async_ep *ep, uint32_t *qkey)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;
	int error = ibv_query_qp(ep->qp, &attr, IBV_QP_QKEY, &init_attr);

	if (error)
		return fail_call("ibv_query_qp", error);
	*qkey = attr.qkey;
	return 0;
}

/* Prints the QP's qkey, not the option: the library sets it when the request is accepted. */
static int report_qkey(const struct batch *batch)
{
	uint32_t qkey = 0;

	if (query_qkey(&batch->eps[0], &qkey))
		return -1;
	printf("using qkey 0x%08x\n", qkey);
	return 0;
}

/* No event tells a datagram server where its client is. The first datagram does. */
static int address_sender(struct async_ep *ep, struct ibv_wc *completion)
{
	ep->ah = ibv_create_ah_from_wc(ep->id->pd, completion, (void *)ep->receive_buffer,
				       ep->id->port_num);
	if (!ep->ah)
		return fail_call("ibv_create_ah_from_wc", errno);
	ep->peer.qp_num = completion->src_qp;
	/* Both sides use the qkey that the server announced. */
	return query_qkey(ep, &ep->peer.qkey);
}

static void warn_of_wildcard(const struct sockaddr *address)
{
	const struct sockaddr_ib *ib = (const void *)address;

	if (address->sa_family == AF_IB &&
	    (ib_addr_any(&ib->sib_addr) || ib_addr_loopback(&ib->sib_addr)))
		warnx("warning: clients that use a GID reach this server only if -b gives it the "
		      "port's GID");
}

static int run_server(struct batch *batch)
{
	warn_of_wildcard(batch->addresses->ai_src_addr);
	return batch_accept(batch) || report_qkey(batch) || batch_receive(batch, address_sender) ||
	       batch_send(batch);
}

static int run_client(struct batch *batch)
{
	return batch_connect(batch) || report_qkey(batch) || batch_address_peers(batch) ||
	       batch_send(batch) || batch_receive(batch, NULL);
}

int main(int argc, char **argv)
{
	static const char *const spaces[] = { "udp", "ipoib", NULL };
	struct batch batch = {
		BATCH_DEFAULTS,
		.spec = { .port = PORT, .port_space = RDMA_PS_UDP, .qp_type = IBV_QPT_UD },
		.timeout_s = 30,
	};
	int option, result;

	while ((option = next_option(argc, argv, "s:f:t:b:c:C:S:p:P:k:w:", help)) != -1) {
		if (option == 'P')
			batch.spec.port_space = word_argument(spaces) ? RDMA_PS_IPOIB : RDMA_PS_UDP;
		else if (option == 'k')
			batch.qkey = number_argument(0, UINT32_MAX);
		else
			batch_option(&batch, option);
	}
	if (batch.qkey && batch.spec.format != FORMAT_GID)
		usage_error("-k needs a GID and -f gid: an IP address always has the default qkey");

	result = batch_start(&batch);
	if (!result)
		result = batch.spec.remote ? run_client(&batch) : run_server(&batch);
	return batch_finish(&batch, result);
}
