// SPDX-License-Identifier: BSD-2-Clause
#include "fuzz.h"

#include <stdlib.h>
#include <unistd.h>

#include "session.h"
#include "sim/common/cm_protocol.h"
#include "sim/common/protocol.h"
#include "sim/common/random.h"
#include "sim/common/sockets.h"
#include "support.h"

enum {
	CHANNELS = 3,
	SLOTS = 24,
	HANDLES = 64, /* includes the handles of other processes */
	FIRST_SERVICE = 7000,
	/*
	 * Above any real QP number: as on a subnet, naming another's QP would end its connection.
	 */
	FIRST_QP = 0xfff000,
};

#define ANY_OF(...) \
	((const uint32_t[]){ __VA_ARGS__ }[below(ARRAY_SIZE(((const uint32_t[]){ __VA_ARGS__ })))])

struct channel {
	int fd;
	uint32_t number;
};

/* An id that may be gone, and the command that would take it further. */
struct slot {
	bool is_used;
	uint32_t handle;
	uint32_t channel;
	uint32_t next;
	bool confirms;
};

static uint64_t random_state;
static int session;
static struct channel channels[CHANNELS];
static struct slot slots[SLOTS];
static uint32_t events_seen;

static uint32_t below(size_t limit)
{
	return (uint32_t)(random_next(&random_state) % limit);
}

static void scramble(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (uint8_t)random_next(&random_state);
}

static void open_raw_channel(struct channel *channel)
{
	struct sim_exchange exchange = { .reply_fd = &channel->fd };
	struct sockaddr_un name = { 0 };

	assert_ok(sim_call_on(session, SIM_CALL_CM_OPEN, &exchange));
	assert_ok(getsockname(channel->fd, (void *)&name, &(socklen_t){ sizeof(name) - 1 }));
	channel->number = strtoul(strstr(name.sun_path + 1, "/" SIM_CM_SOCKET) + 4, NULL, 10);
}

static union address any_address(void)
{
	const bool is_native = fabric_has(FABRIC_INFINIBAND) && !below(5);
	const int family = is_native ? AF_IB : below(5) ? AF_INET : AF_INET6;
	const char *const odd[] = { "198.51.100.77", "239.1.2.3", "ff02::9", "fe80::1" };
	union address address = fabric_address(OTHER_DEVICE, family);

	if (!below(8))
		address = wildcard_address(family);
	else if (!below(8))
		address = parse_address(odd[below(ARRAY_SIZE(odd))], 0);
	if (address.sa.sa_family == AF_IB) {
		address.sib.sib_sid = htobe64((uint64_t)ANY_OF(RDMA_PS_TCP, RDMA_PS_UDP) << 16);
		address.sib.sib_sid_mask = UINT64_MAX;
	}
	return with_port(&address.sa, below(4) ? FIRST_SERVICE + below(2) : 0);
}

/* Writes a random address, and returns its size. */
static uint16_t put_address(void *field, size_t room)
{
	const union address address = any_address();

	memcpy(field, &address, room);
	return address_size(&address.sa);
}

static struct ucma_abi_conn_param any_parameters(bool valid)
{
	struct ucma_abi_conn_param param;

	scramble(&param, sizeof(param));
	param.qp_num = FIRST_QP + below(64);
	param.private_data_len = below(8) ? below(57) : below(256);
	param.valid = valid;
	return param;
}

static void any_option(struct sim_cm_request *request)
{
	struct ucma_abi_set_option *option = &request->command.set_option;
	struct ibv_path_data *path = (void *)request->option;

	scramble(path, sizeof(*path));
	option->optname = below(4);
	option->optlen = ANY_OF(1, sizeof(int));
	if (below(2))
		return;
	*option = (struct ucma_abi_set_option){ .id = option->id,
						.level = RDMA_OPTION_IB,
						.optname = RDMA_OPTION_IB_PATH,
						.optlen = sizeof(*path) };
	path->flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
	path->path.pkey = 0xffff;
	path->path.dlid = htobe16(4);
	if (fabric_has(FABRIC_INFINIBAND))
		memcpy(&path->path.sgid, fabric_address(OTHER_DEVICE, AF_IB).sib.sib_addr.sib_raw,
		       sizeof(path->path.sgid));
	if (below(2))
		path->path.dgid = path->path.sgid;
}

static void compose(struct sim_cm_request *request, uint32_t number, const struct slot *slot)
{
	union sim_cm_command *command = &request->command;
	const uint32_t id = slot->handle;

	switch (number) {
	case UCMA_CMD_CREATE_ID:
		command->create_id.uid = 1;
		command->create_id.ps =
			ANY_OF(RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, RDMA_PS_IPOIB);
		command->create_id.qp_type = below(11);
		break;
	case UCMA_CMD_BIND_IP:
		command->bind_ip.id = id;
		put_address(&command->bind_ip.addr, sizeof(command->bind_ip.addr));
		break;
	case UCMA_CMD_BIND:
		command->bind.id = id;
		command->bind.addr_size = put_address(&command->bind.addr, sizeof(union address));
		break;
	case UCMA_CMD_RESOLVE_IP:
		command->resolve_ip.id = id;
		put_address(&command->resolve_ip.dst_addr, sizeof(struct sockaddr_in6));
		break;
	case UCMA_CMD_RESOLVE_ADDR:
		command->resolve_addr.id = id;
		command->resolve_addr.timeout_ms = ANY_OF(0, 1, UINT32_MAX);
		command->resolve_addr.dst_size =
			put_address(&command->resolve_addr.dst_addr, sizeof(union address));
		break;
	case UCMA_CMD_CONNECT:
		command->connect.id = id;
		command->connect.conn_param = any_parameters(true);
		break;
	case UCMA_CMD_ACCEPT:
		command->accept.id = id;
		command->accept.uid = 1;
		command->accept.conn_param = any_parameters(!slot->confirms);
		break;
	case UCMA_CMD_REJECT:
		command->reject.id = id;
		command->reject.private_data_len = below(256);
		break;
	case UCMA_CMD_SET_OPTION:
		command->set_option.id = id;
		any_option(request);
		break;
	case UCMA_CMD_JOIN_IP_MCAST:
		command->join_ip_mcast.id = id;
		put_address(&command->join_ip_mcast.addr, sizeof(struct sockaddr_in6));
		break;
	case UCMA_CMD_JOIN_MCAST:
		command->join_mcast.id = id;
		command->join_mcast.addr_size =
			put_address(&command->join_mcast.addr, sizeof(union address));
		break;
	case UCMA_CMD_LEAVE_MCAST:
		command->destroy_id.id = below(4);
		break;
	/* In each of these two groups the handle is followed by a small number, or by nothing. */
	case UCMA_CMD_RESOLVE_ROUTE:
	case UCMA_CMD_LISTEN:
	case UCMA_CMD_NOTIFY:
	case UCMA_CMD_DISCONNECT:
		command->listen.id = id;
		command->listen.backlog = 1 + below(IBV_EVENT_COMM_EST);
		break;
	default:
		command->query.id = id;
		command->query.option = below(4);
	}
	command->header = (struct ucma_abi_cmd_hdr){ number, sizeof(*command) - 8, UINT16_MAX };
	request->written = sizeof(*command);
}

/* Damages the request, and returns how many of its bytes to send. */
static size_t damage(struct sim_cm_request *request)
{
	const size_t size = offsetof(struct sim_cm_request, option) + sizeof(struct ibv_path_data);

	switch (below(32)) {
	case 0:
		return below(size);
	case 1:
		scramble((char *)&request->command + 8, sizeof(request->command) - 8);
		break;
	case 2 ... 5:
		scramble((char *)request + below(below(2) ? 64 : size), 1);
		break;
	default:
		break;
	}
	return size;
}

static struct slot *find_slot(uint32_t handle)
{
	for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
		if (slot->is_used && slot->handle == handle)
			return slot;
	return &slots[below(SLOTS)];
}

static void follow_event(const struct ucma_abi_event_resp *event, uint32_t channel)
{
	static const uint32_t next[32] = {
		[RDMA_CM_EVENT_ADDR_RESOLVED] = UCMA_CMD_RESOLVE_ROUTE,
		[RDMA_CM_EVENT_ROUTE_RESOLVED] = UCMA_CMD_CONNECT,
		[RDMA_CM_EVENT_CONNECT_REQUEST] = UCMA_CMD_ACCEPT,
		[RDMA_CM_EVENT_CONNECT_RESPONSE] = UCMA_CMD_ACCEPT,
		[RDMA_CM_EVENT_ESTABLISHED] = UCMA_CMD_DISCONNECT,
		[RDMA_CM_EVENT_DISCONNECTED] = UCMA_CMD_DISCONNECT,
	};
	const uint32_t type = event->event;

	require(type <= RDMA_CM_EVENT_TIMEWAIT_EXIT, "an event has the type %u", type);
	events_seen |= 1U << type;
	if (type != RDMA_CM_EVENT_MULTICAST_JOIN && type != RDMA_CM_EVENT_MULTICAST_ERROR)
		*find_slot(event->id) =
			(struct slot){ true, event->id, channel,
				       next[type] ? next[type] : UCMA_CMD_DESTROY_ID,
				       type == RDMA_CM_EVENT_CONNECT_RESPONSE };
}

static void follow_success(uint32_t number, struct slot *slot, uint32_t channel,
			   const union sim_cm_response *response)
{
	if (number == UCMA_CMD_GET_EVENT)
		follow_event(&response->event, channel);
	else if (number == UCMA_CMD_CREATE_ID)
		*slot = (struct slot){ true, response->created.id, channel,
				       ANY_OF(UCMA_CMD_BIND, UCMA_CMD_RESOLVE_ADDR), false };
	else if (number == UCMA_CMD_DESTROY_ID)
		slot->is_used = false;
	else if (number == UCMA_CMD_MIGRATE_ID)
		slot->channel = channel;
	else if (number == UCMA_CMD_BIND)
		slot->next = ANY_OF(UCMA_CMD_LISTEN, UCMA_CMD_LISTEN, UCMA_CMD_JOIN_MCAST);
}

static uint32_t choose_command(const struct slot *slot)
{
	if (!below(3))
		return UCMA_CMD_GET_EVENT;
	if (!slot->is_used)
		return UCMA_CMD_CREATE_ID;
	if (!below(12))
		return UCMA_CMD_DESTROY_ID;
	return below(3) ? slot->next : below(UCMA_CMD_WRITE_CM_EVENT + 2);
}

static void send_command(void)
{
	struct slot stray = { true, below(HANDLES), below(CHANNELS), UCMA_CMD_DESTROY_ID, false };
	struct slot *slot = below(32) ? &slots[below(SLOTS)] : &stray;
	const uint32_t number = choose_command(slot);
	const bool stays = number != UCMA_CMD_CREATE_ID && number != UCMA_CMD_GET_EVENT &&
			   number != UCMA_CMD_MIGRATE_ID;
	const uint32_t channel = stays ? slot->channel : below(CHANNELS);
	struct sim_cm_request request = { .channel = channels[channel].number,
					  .former_channel = channels[slot->channel].number };
	struct sim_cm_reply reply = { 0 };
	struct sim_exchange exchange = { &request, 0, NULL, &reply, sizeof(reply), NULL };
	int ret;

	compose(&request, number, slot);
	exchange.request_size = damage(&request);
	ret = sim_call_on(session, SIM_CALL_CM_COMMAND, &exchange);
	require(exchange.reply_size, "command %u got no reply: %s", number, strerror(-ret));
	if (!ret && request.command.header.cmd == number)
		follow_success(number, slot, channel, &reply.response);
	else if (ret == -ENOENT || (ret && number == UCMA_CMD_DESTROY_ID))
		slot->is_used = false;
}

/* Injects a fault, or undoes it. The caller undoes each a few steps later. */
static void disturb(unsigned int kind, bool undo)
{
	static const char *const orders[][2] = {
		{ "device remove %s", "device add %s" },
		{ "port down %s", "port up %s" },
		{ "address change %s 198.51.100.1 198.51.100.2",
		  "address change %s 198.51.100.2 198.51.100.1" },
		{ "delay request 1 all; delay address 1 all; delay route 1 all", "clear" },
		{ "drop request 30%%; reject request 30%%; fail address 30%%; fail route 30%%",
		  "clear" },
		{ "disconnect 7000", "disconnect 7001" },
	};

	fabric_control(orders[kind % ARRAY_SIZE(orders)][undo], fabric_device_name(OTHER_DEVICE));
}

uint32_t fuzz_commands(uint64_t seed, unsigned int steps)
{
	enum {
		ROUND = 1000,
		DISTURBED = 150
	};

	random_state = seed;
	session = open_session();
	for (size_t i = 0; i < CHANNELS; i++)
		open_raw_channel(&channels[i]);
	for (unsigned int round = 0; round < steps / ROUND; round++) {
		struct channel *closed = &channels[below(CHANNELS)];

		for (unsigned int i = 0; i < ROUND; i++) {
			if (i == ROUND - DISTURBED)
				disturb(round, false);
			send_command();
		}
		disturb(round, true);
		close(closed->fd);
		open_raw_channel(closed);
	}
	return events_seen;
}

unsigned int fuzz_packets(uint64_t seed, unsigned int steps)
{
	static char payload[2 * SIM_MAX_PAYLOAD], reply[SIM_MAX_PAYLOAD];
	unsigned int answered = 0;
	int pipe_ends[2], pair[2];

	random_state = seed;
	session = open_session();
	assert_ok(pipe(pipe_ends));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
	for (unsigned int i = 0; i < steps; i++) {
		const size_t size = below(ANY_OF(8, 64, 64, 1024, sizeof(payload)));
		const int fd = (int)ANY_OF(pipe_ends[0], pipe_ends[1], pair[0], STDIN_FILENO);
		struct sim_exchange exchange = { payload, size,		 below(3) ? NULL : &fd,
						 reply,	  sizeof(reply), NULL };

		/* Payloads of small numbers pass more of the daemon's checks. */
		memset(payload, 0, sizeof(payload));
		scramble(payload, below(2) ? size : 0);
		payload[below(8)] = (char)below(4);
		if (!below(50))
			send(session, payload, below(sizeof(int32_t)), MSG_NOSIGNAL);
		if (sim_call_on(session, below(SIM_CALL_COUNT + 2) - 1, &exchange) != -ENODEV) {
			answered++;
			continue;
		}
		close(session);
		session = open_session();
	}
	return answered;
}
