// SPDX-License-Identifier: BSD-2-Clause
/* Datagrams: the client looks up the server's UD QPs and sends to them; the server answers. */
#include <errno.h>

#include "batch.h"

#define PORT 7174

static const char help[] =
	"Usage: udaddy [OPTION]...            (server)\n"
	"       udaddy -s SERVER [OPTION]...  (client)\n"
	"Exchange datagrams over UD QPs. Give both sides the same counts and size.\n"
	"\n" BATCH_CLIENT_HELP BATCH_HELP DATAGRAM_SPACE_HELP
	"  -P SPACE    the same by name: udp or ipoib\n"
	"  -w SECONDS  give up when no datagram comes for so long (default 30; 0 never)\n";

/* No event tells a datagram server where its client is. The first datagram does. */
static int address_sender(struct link *link, struct ibv_wc *completion)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;
	int error;

	link->ah = ibv_create_ah_from_wc(link->id->pd, completion, (void *)link->inbox,
					 link->id->port_num);
	if (!link->ah)
		return fail_call("ibv_create_ah_from_wc", errno);

	/* Both sides use the qkey that the server announced. */
	error = ibv_query_qp(link->qp, &attr, IBV_QP_QKEY, &init_attr);
	if (error)
		return fail_call("ibv_query_qp", error);
	link->peer.qkey = attr.qkey;
	link->peer.qp_num = completion->src_qp;
	return 0;
}

static int run_server(struct batch *batch)
{
	return batch_accept(batch) || batch_receive(batch, address_sender) || batch_send(batch);
}

static int run_client(struct batch *batch)
{
	return batch_connect(batch) || batch_address_peers(batch) || batch_send(batch) ||
	       batch_receive(batch, NULL);
}

int main(int argc, char **argv)
{
	static const char *const spaces[] = { "udp", "ipoib", NULL };
	struct batch batch = {
		BATCH_DEFAULTS,
		.place = { .port = PORT, .port_space = RDMA_PS_UDP, .qp_type = IBV_QPT_UD },
		.timeout_s = 30,
	};
	int option, result;

	while ((option = next_option(argc, argv, "s:f:t:b:c:C:S:p:P:w:", help)) != -1) {
		if (option == 'P')
			batch.place.port_space =
				word_argument(spaces) ? RDMA_PS_IPOIB : RDMA_PS_UDP;
		else
			batch_option(&batch, option);
	}

	result = batch_start(&batch);
	if (!result)
		result = batch.place.remote ? run_client(&batch) : run_server(&batch);
	return batch_finish(&batch, result);
}
