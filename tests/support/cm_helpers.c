// SPDX-License-Identifier: BSD-2-Clause
#include "cm_helpers.h"

#include <fcntl.h>
#include <rdma/rdma_verbs.h>

struct ibv_context *listed_context(enum fabric_device device)
{
	struct ibv_context **list = rdma_get_devices(NULL);
	struct ibv_context *found = NULL;

	require(list, "rdma_get_devices: %s", strerror(errno));
	for (size_t i = 0; list[i]; i++) {
		if (strcmp(ibv_get_device_name(list[i]->device), fabric_device_name(device)) != 0)
			continue;
		require(!found, "%s is listed twice", fabric_device_name(device));
		found = list[i];
	}
	rdma_free_devices(list);
	return found;
}

void assert_on_device(struct rdma_cm_id *id, enum fabric_device device)
{
	require(id->verbs && id->pd, "the id has no device or no PD");
	ck_assert_str_eq(ibv_get_device_name(id->verbs->device), fabric_device_name(device));
	ck_assert_ptr_eq(id->pd->context, id->verbs);
	ck_assert_int_eq(id->port_num, 1);
}

struct pair pair_without_listener(enum rdma_port_space ps)
{
	struct pair pair = { .listener = open_on_device(ps) };

	pair.client = open_client(pair.listener);
	create_qp(pair.client);
	return pair;
}

int rejection_status(void)
{
	return fabric_has(FABRIC_IB_CM) ? REJECT_BY_CONSUMER : -ECONNRESET;
}

void expect_rejection(struct rdma_cm_id *client)
{
	if (client->qp_type == IBV_QPT_UD)
		expect_status(client, RDMA_CM_EVENT_UNREACHABLE, DATAGRAM_REJECTED);
	else
		expect_status(client, RDMA_CM_EVENT_REJECTED, rejection_status());
}

static uint8_t pattern_byte(size_t index)
{
	return (uint8_t)(UINT8_MAX - index);
}

struct rdma_conn_param param_with_data(uint8_t length)
{
	static uint8_t pattern[UINT8_MAX];

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = pattern_byte(i);
	return (struct rdma_conn_param){
		.private_data = pattern,
		.private_data_len = length,
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
}

void assert_pattern(const void *data, size_t size, size_t length)
{
	const uint8_t *bytes = data;

	ck_assert_uint_ge(size, length);
	for (size_t i = 0; i < size; i++)
		require(bytes[i] == (i < length ? pattern_byte(i) : 0), "byte %zu is %#x", i,
			bytes[i]);
}

void set_nonblocking(struct rdma_event_channel *channel)
{
	assert_ok(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
}

int set_int_option(struct rdma_cm_id *id, int name, int value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof(value));
}

/* rdma_post_ud_send() cannot send under IPoIB's qkey. */
static int post_datagram(struct rdma_cm_id *id, struct ibv_mr *mr, struct ibv_ah *ah,
			 const struct rdma_ud_param *target)
{
	struct ibv_sge whole = { (uintptr_t)mr->addr, (uint32_t)mr->length, mr->lkey };
	struct ibv_send_wr *bad, send = {
		.sg_list = &whole,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = { .ah = ah, .remote_qpn = target->qp_num, .remote_qkey = target->qkey },
	};

	if (id->ps == RDMA_PS_IPOIB)
		return ibv_post_send(id->qp, &send, &bad);
	return rdma_post_ud_send(id, NULL, mr->addr, mr->length, mr, 0, ah, target->qp_num);
}

void assert_datagram_passes(struct rdma_cm_id *from, struct rdma_ud_param *target,
			    struct rdma_cm_id *to)
{
	char sent[] = "a datagram";
	char received[GRH_SIZE + sizeof(sent)] = "";
	struct ibv_mr *source = rdma_reg_msgs(from, sent, sizeof(sent));
	struct ibv_mr *sink = rdma_reg_msgs(to, received, sizeof(received));
	struct ibv_ah *ah = ibv_create_ah(from->pd, &target->ah_attr);
	struct ibv_wc completion;

	require(source && sink && ah, "cannot prepare the datagram: %s", strerror(errno));
	assert_ok(rdma_post_recv(to, NULL, received, sizeof(received), sink));
	assert_ok(post_datagram(from, source, ah, target));
	ck_assert_int_eq(take_completion(from->send_cq).status, IBV_WC_SUCCESS);
	completion = take_completion(to->recv_cq);
	ck_assert_int_eq(completion.status, IBV_WC_SUCCESS);
	ck_assert_uint_eq(completion.src_qp, from->qp->qp_num);
	ck_assert_str_eq(received + GRH_SIZE, sent);
	assert_ok(ibv_destroy_ah(ah));
	assert_ok(rdma_dereg_mr(source));
	assert_ok(rdma_dereg_mr(sink));
}

void start_resolving(struct rdma_cm_id *id)
{
	union address destination = fabric_address(FIRST_DEVICE, AF_INET);

	assert_ok(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS));
}

void await_queued_event(struct rdma_event_channel *channel)
{
	require(is_readable(channel->fd, WAIT_LIMIT_MS), "no event arrived");
}

void assert_port_has_gid(struct rdma_cm_id *id, const union ibv_gid *gid)
{
	static const union ibv_gid unset;
	union ibv_gid entry;
	int index = 0;

	ck_assert_mem_ne(gid, &unset, sizeof(unset));
	do
		require(!ibv_query_gid(id->verbs, id->port_num, index++, &entry),
			"the port does not have that GID");
	while (memcmp(entry.raw, gid->raw, sizeof(entry.raw)) != 0);
}

void assert_connects_through(struct rdma_cm_id *listener, enum fabric_device device)
{
	const struct sockaddr *bound = rdma_get_local_addr(listener);
	union address host = fabric_address(device, bound->sa_family);
	struct pair pair = { .listener = listener, .client = open_id(RDMA_PS_TCP) };

	resolve_route(pair.client, with_port(&host.sa, address_port(bound)));
	create_qp(pair.client);
	pair_request(&pair, NULL);
	assert_on_device(pair.server, device);
	ck_assert(same_host(rdma_get_local_addr(pair.server), &host.sa));
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	destroy_id(pair.server);
	close_id(pair.client);
}

struct rdma_conn_param request_parameters(struct pair *pair, struct rdma_conn_param *param)
{
	struct rdma_cm_event *request;
	struct rdma_conn_param seen;

	assert_ok(rdma_connect(pair->client, param));
	request = take_event(pair->listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	seen = request->param.conn;
	seen.private_data = NULL;
	seen.private_data_len = 0;
	pair->server = request->id;
	assert_ok(rdma_ack_cm_event(request));
	create_qp(pair->server);
	return seen;
}

struct rdma_cm_id *synchronous_listener(enum rdma_port_space ps)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *listener = create_id(NULL, ps);

	assert_ok(rdma_bind_addr(listener, &address.sa));
	assert_ok(rdma_listen(listener, 0));
	return listener;
}

void assert_holds(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	require(id->event, "the id holds no event");
	ck_assert_str_eq(rdma_event_str(id->event->event), rdma_event_str(type));
	ck_assert_ptr_eq(id->event->id, id);
}

int connect_by_default(void *id)
{
	return rdma_connect(id, NULL);
}

struct ibv_path_data marked_path(struct rdma_cm_id *id)
{
	const struct ibv_sa_path_rec *path = id->route.path_rec;
	const uint8_t exactly = 2 << 6;

	return (struct ibv_path_data){
		.flags = USABLE_PATH_FLAGS,
		.path.dgid = path->dgid,
		.path.sgid = path->sgid,
		.path.dlid = path->dlid,
		.path.slid = path->slid,
		.path.flowlabel_hoplimit = htobe32(MARKED_FLOW_LABEL << 8 | path->hop_limit),
		.path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.path.pkey = path->pkey,
		.path.mtu = exactly | MARKED_MTU,
		.path.rate = exactly | path->rate,
		.path.packetlifetime = exactly | path->packet_life_time,
	};
}

struct ibv_cq *create_cq(struct rdma_cm_id *id)
{
	struct ibv_cq *cq = ibv_create_cq(id->verbs, 2 * QUEUE_DEPTH, NULL, NULL, 0);

	require(cq, "ibv_create_cq: %s", strerror(errno));
	return cq;
}

struct rdma_ud_param take_target(struct rdma_cm_id *client)
{
	struct rdma_cm_event *event = take_event(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	struct rdma_ud_param target = event->param.ud;

	ck_assert_int_eq(event->status, 0);
	target.private_data = NULL;
	target.private_data_len = 0;
	assert_ok(rdma_ack_cm_event(event));
	return target;
}

struct rdma_cm_id *synchronous_client(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *id = create_id(NULL, listener->ps);

	resolve_route(id, listener_address(listener));
	create_qp(id);
	return id;
}

int make_synchronous(void *id)
{
	return rdma_migrate_id(id, NULL);
}

void copy_host(void *to, const union address *address)
{
	if (address->sa.sa_family == AF_INET)
		memcpy(to, &address->sin.sin_addr, 4);
	else
		memcpy(to, &address->sin6.sin6_addr, 16);
}

struct wire_header wire_header(union address source, union address destination)
{
	const bool ipv4 = source.sa.sa_family == AF_INET;
	const uint16_t port = address_port(&source.sa);
	struct wire_header header = { { 0, ipv4 ? 0x40 : 0x60, port >> 8, port & 0xff } };

	copy_host(header.bytes + (ipv4 ? 16 : 4), &source);
	copy_host(header.bytes + (destination.sa.sa_family == AF_INET ? 32 : 20), &destination);
	return header;
}
