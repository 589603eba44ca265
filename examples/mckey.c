// SPDX-License-Identifier: BSD-2-Clause
/* Multicast: UD QPs join a group, then send to it or receive from it. */
#include <arpa/inet.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"

#define MAX_DELAY_S 3600

static const char help[] =
	"Usage: mckey -m GROUP [OPTION]...     (receiver)\n"
	"       mckey -m GROUP -s [OPTION]...  (sender)\n"
	"Send datagrams to a multicast group, or receive them. Start the receivers first.\n"
	"\n"
	"  -m GROUP    the group's IP address\n"
	"  -M GID      the group's GID instead; needs -b. With 0, InfiniBand assigns one\n"
	"  -s          send\n" BATCH_HELP DATAGRAM_SPACE_HELP
	"  -o          join as a send-only full member\n"
	"  -l          ask the device not to loop a QP's own datagrams back\n"
	"  -d SECONDS  let the switches learn of the join before sending (default 3)\n"
	"  -w SECONDS  give up when no datagram comes for so long (default 0: never)\n";

static struct address_spec group_spec = { .qp_type = IBV_QPT_UD };
static bool sender, send_only, block_loopback;
static unsigned int delay_s = 3;

/* Only the loopback flag needs extended QP creation, which not every device has. */
static int create_qp_without_loopback(struct async_ep *ep, uint32_t depth, uint32_t message_size)
{
	struct ibv_qp_init_attr_ex extended = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
		.pd = ep->id->pd,
		.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB,
	};
	struct ibv_qp_init_attr basic;

	if (ep_prepare_qp(ep, depth, message_size, &basic))
		return -1;
	/* The extended attributes begin with the basic ones. */
	memcpy(&extended, &basic, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	if (rdma_create_qp_ex(ep->id, &extended))
		return fail_call("cannot block multicast loopback: rdma_create_qp_ex", errno);
	ep->qp = ep->id->qp;
	return 0;
}

/*
 * The local address picks the device; without one, the route to the group does. It cannot be a GID:
 * the kernel takes a group's parameters from the broadcast group of an IP interface.
 */
static int pick_device(const struct batch *batch, struct async_ep *ep, struct sockaddr *group)
{
	if (!batch->spec.local)
		return ep_resolve_addr(ep, NULL, group);
	if (rdma_bind_addr(ep->id, batch->addresses->ai_src_addr))
		return fail_call("rdma_bind_addr", errno);
	return ep->id->verbs ? 0 : fail("'%s' names no single device", batch->spec.local);
}

static int join(const struct batch *batch, struct async_ep *ep, struct sockaddr *group)
{
	struct rdma_cm_join_mc_attr_ex attr = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = send_only ? RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER
					: RDMA_MC_JOIN_FLAG_FULLMEMBER,
		.addr = group,
	};
	const struct ibv_ah_attr *joined = &ep->peer.ah_attr;
	char gid[INET6_ADDRSTRLEN];
	int depth;

	if (ep_open(ep, batch->channel, batch->spec.port_space) || pick_device(batch, ep, group))
		return -1;

	/* The QP comes first: the library attaches it when the join completes. */
	depth = batch_queue_depth(batch, ep);
	if (depth < 0 ||
	    (block_loopback ? create_qp_without_loopback(ep, depth, batch->message_size)
			    : ep_create_qp(ep, depth, batch->message_size)) ||
	    ep_post_receives(ep, sender ? 0 : batch->message_count))
		return -1;

	if (rdma_join_multicast_ex(ep->id, &attr, NULL))
		return fail_call("rdma_join_multicast_ex", errno);
	if (ep_await_event(ep, RDMA_CM_EVENT_MULTICAST_JOIN))
		return -1;
	printf("joined dgid: %s mlid 0x%x sl %u\n",
	       inet_ntop(AF_INET6, joined->grh.dgid.raw, gid, sizeof(gid)), joined->dlid,
	       joined->sl);
	return 0;
}

static int transfer(struct batch *batch)
{
	if (!sender)
		return batch_receive(batch, NULL);
	/* Nothing reports when the switches are ready to forward. */
	if (batch->message_count)
		sleep(delay_s);
	return batch_address_peers(batch) || batch_send(batch);
}

static int run(struct batch *batch)
{
	struct rdma_addrinfo *group = look_up(&group_spec);
	uint32_t joined = 0;
	int result;

	if (!group)
		return -1;
	while (joined < batch->ep_count && !join(batch, &batch->eps[joined], group->ai_src_addr))
		joined++;
	result = joined < batch->ep_count ? -1 : transfer(batch);

	/* Leaving detaches the QP, which cannot be destroyed before that. */
	while (joined--) {
		if (rdma_leave_multicast(batch->eps[joined].id, group->ai_src_addr) && !result)
			result = fail_call("rdma_leave_multicast", errno);
	}
	rdma_freeaddrinfo(group);
	return result;
}

int main(int argc, char **argv)
{
	struct batch batch = {
		BATCH_DEFAULTS,
		.spec = { .port_space = RDMA_PS_UDP, .qp_type = IBV_QPT_UD },
	};
	int option;

	while ((option = next_option(argc, argv, "m:M:sb:c:C:S:p:old:w:", help)) != -1) {
		switch (option) {
		case 'm':
			group_spec.local = optarg;
			group_spec.format = FORMAT_NAME;
			break;
		case 'M':
			group_spec.local = strcmp(optarg, "0") != 0 ? optarg : "::";
			group_spec.format = FORMAT_GID;
			break;
		case 's':
			sender = true;
			break;
		case 'o':
			send_only = true;
			break;
		case 'l':
			block_loopback = true;
			break;
		case 'd':
			delay_s = number_argument(0, MAX_DELAY_S);
			break;
		default:
			batch_option(&batch, option);
		}
	}
	if (!group_spec.local)
		usage_error("name a group with -m or -M");
	if (group_spec.format == FORMAT_GID && !batch.spec.local)
		usage_error("-M needs -b");
	if (send_only && !sender && batch.message_count && batch.message_size)
		usage_error("a send-only member receives nothing: -o needs -s");
	group_spec.port_space = batch.spec.port_space;

	return batch_finish(&batch, batch_start(&batch) || run(&batch));
}
