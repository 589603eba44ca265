/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the simulated connection manager, lowest first. Each section is one source file. */
#ifndef SIM_DAEMON_CM_INTERNAL_H
#define SIM_DAEMON_CM_INTERNAL_H

#include <infiniband/verbs.h>

#include "common/list.h"
#include "sim/common/cm_protocol.h"
#include "sim/daemon/cm/channel.h"
#include "sim/daemon/cm/id.h"
#include "sim/daemon/cm/mad.h"
#include "sim/daemon/daemon.h"

/* network.c */

/* A port and one of its IP addresses. `address` is NULL if none was found. */
struct port_address {
	struct sim_port_ref place;
	const struct sim_address *address;
};

/* Whether the port exists, and can send and receive. */
bool network_port_works(struct sim_port_ref place);

/* -1 if the port is not in that partition. Full and limited members count alike. */
int network_pkey_index(struct sim_port_ref place, uint16_t pkey);
uint16_t network_pkey_at(int index);
bool network_same_partition(uint16_t a, uint16_t b);

/* The owner may be on another host. */
struct port_address network_find_owner(unsigned int host, const union sockaddr_any *ip);

/* The interface's port and first address. */
struct port_address network_find_interface(unsigned int host, uint32_t index);

/* Whether the host really has `ip`. If no port has it too, its interface has no RDMA device. */
bool network_host_has(const union sockaddr_any *ip);

/* The port's entry for `ip`, in any scope, or NULL. */
const struct sim_address *network_address_on(struct sim_port_ref place,
					     const union sockaddr_any *ip);

/* The address that stands for all loopback addresses of this family on a port, or NULL. */
const struct sim_address *network_loopback_on(struct sim_port_ref place, int family);

/* The source address for a packet to `ip`, which may be a multicast address. */
struct port_address network_find_source_for(unsigned int host, const union sockaddr_any *ip);

bool network_is_multicast(const union sockaddr_any *ip);

/* path.c */

enum {
	PATH_FLAGS = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
	PATH_FLOW_LABEL_MASK = 0xfffff,
	ROCE_HOP_LIMIT = 64,
};

/* The MTU, rate and lifetime bytes each hold a selector above a value. */
static inline uint8_t path_value(uint8_t selected)
{
	return selected & 0x3f;
}

static inline uint8_t path_exactly(unsigned int value)
{
	return (uint8_t)(2 << 6 | path_value((uint8_t)value));
}

static inline __be32 path_flow_and_hops(uint32_t flow_label, uint8_t hop_limit)
{
	return htobe32((flow_label & PATH_FLOW_LABEL_MASK) << 8 | hop_limit);
}

struct ib_user_path_rec path_for_user(const struct ibv_path_record *path);

/* The address handle for sending along the id's path. */
struct ib_uverbs_ah_attr path_address_handle(const struct cm_id *id);

/* How long the id's device may take to acknowledge, as an exponent. */
uint8_t path_ack_delay(const struct cm_id *id);

/* The ACK timeout as an exponent: the round trip plus the device's ACK delay. */
uint8_t path_ack_timeout(const struct cm_id *id);

/* The reverse path, as the receiver of the sender's request learns it. */
struct ibv_path_record path_back_to(const struct cm_id *sender);

/* event.c */

struct cm_event {
	struct list_node in_channel;
	struct list_node in_id;
	struct cm_id *id;	    /* for a request, the listener */
	struct cm_id *child;	    /* a request's new id, unless that is destroyed */
	uint32_t *membership_count; /* a multicast event also counts for its membership */
	const char *cause;
	struct ucma_abi_event_resp content;
};

/*
 * Queues an event, whose parameters the caller may then fill in. `cause` is NULL or a constant.
 * Returns NULL if the id cannot have events yet, or if memory is exhausted.
 */
struct cm_event *event_raise(struct cm_id *id, enum rdma_cm_event_type type, int status,
			     const char *cause);

/* Sets `size` bytes of private data, from `data` or, if that is NULL, to zeros. */
void event_set_data(struct cm_event *event, const void *data, size_t size);

/* Sets the connection parameters as the receiver sees them, with the two depths swapped. */
void event_set_params(struct cm_event *event, const struct conn_params *sent);

/* Removes the channel's oldest event. -EAGAIN if there is none. */
int event_take(struct cm_channel *channel, struct ucma_abi_event_resp *content);

void event_discard(struct cm_event *event);

/* Moves the id's events to the end of another channel's queue. */
void event_move_all(struct cm_id *id, struct cm_channel *channel);

/* message.c */

struct id_ref {
	uint32_t handle;
	uint64_t serial;
};

struct cm_message;

/* `receiver` is NULL if the message was for no id, or if that id is gone. */
typedef void message_handler(struct cm_id *receiver, const struct cm_message *message);

struct cm_message {
	struct timer timer;
	message_handler *arrive;
	struct sim_port_ref from;
	struct sim_port_ref to;
	bool is_lost;
	struct id_ref receiver;
	struct cm_id sender; /* a copy, whose lists and timer are invalid; zeros for an answer */
	unsigned int reason; /* a REJ's reason, or a SIDR reply's status */
	const char *cause;
	uint8_t data[SIDR_REQUEST_DATA_SIZE];
};

/* A message to the id's peer. Call this before exchange_end(). `data` may be NULL. */
struct cm_message message_from(const struct cm_id *id, enum mad_kind kind, unsigned int reason,
			       const void *data, size_t size);

/* The answer that the receiving port gives by itself. */
struct cm_message message_answering(const struct cm_message *asking, enum mad_kind kind,
				    unsigned int reason);

/* Calls `arrive` before returning, later, or never. `cause` is NULL or a constant. */
void message_send(const struct cm_message *message, message_handler *arrive, const char *cause);

/* The id that sent the message, or NULL if it is gone. */
struct cm_id *message_sender(const struct cm_message *message);

/* Sends a query to another host and its answer back. Returns the time for both, or NEVER. */
int64_t message_round_trip(struct sim_port_ref from, struct sim_port_ref to);

/* port_space.c */

/* Reserves the port number in the id's source address, or chooses one and stores it there. */
int port_space_take(struct cm_id *id, bool may_bind_low_ports);
void port_space_release(struct cm_id *id);

/* Checks that the id could keep its port number without REUSEADDR, as a listener must. */
int port_space_check_exclusive(const struct cm_id *id);

/* All hosts' ids on a service ID's port number, newest first. NULL for an unknown port space. */
const struct list *port_space_owners(uint64_t service);

/* bind.c */

/* `dst` may be NULL. It only lets connections to different peers share an ephemeral port. */
int bind_id(struct cm_id *id, const union sockaddr_any *src, const union sockaddr_any *dst,
	    bool may_bind_low_ports);

int bind_listen(struct cm_id *id, uint32_t backlog);

/* Puts the id on the port and interface that have this address. */
void bind_attach(struct cm_id *id, struct port_address source);

/* address.c */

/* `src` is used only if the id is unbound. Its family may be 0. */
int address_resolve(struct cm_id *id, const union sockaddr_any *src, const union sockaddr_any *dst,
		    int64_t timeout_ns, bool may_bind_low_ports);

/* Retries the resolutions that await an answer, after a port or an address has appeared. */
void address_retry_pending(void);

/* route.c */

int route_resolve(struct cm_id *id, int64_t timeout_ns);

/* RDMA_OPTION_IB_PATH. The path is not checked until it is used. */
int route_install(struct cm_id *id, const uint8_t *paths, size_t size);

uint64_t route_query_count(void);

/* exchange.c */

/* Whether a message from this id reaches the port of its peer. */
bool exchange_reaches_peer(const struct cm_id *id);

/* Calls `send` after the delay, and again for each retry until exchange_stop_retries(). */
void exchange_start(struct cm_id *id, enum id_phase phase, int64_t delay_ns,
		    void (*send)(struct timer *timer));

/* `send` calls this first, to schedule the next retry. False if the retries are used up. */
bool exchange_try_again(struct cm_id *id);

/* Answers a repeated REQ or REP with an MRA, which extends its sender's time-out. */
void exchange_send_mra(const struct cm_message *repeated);

/* Limits one of the kernel's intervals between tries to that of `cm timeout`. */
int64_t exchange_shorten(int64_t interval_ns);

void exchange_stop_retries(struct cm_id *id, enum id_phase phase);

/* Stops the retries, and unlinks the id from its peer. */
void exchange_end(struct cm_id *id, enum id_phase phase);

/* Gives up on a request or reply, with the event UNREACHABLE. */
void exchange_time_out(struct cm_id *id, const char *cause);

/* The id that is connected to this remote QP, or NULL. A QP has at most one connection. */
struct cm_id *exchange_find_by_remote_qp(const struct sim_device *device, uint32_t qp_num);

/* Records that the id is connected to the QP in `theirs`. */
void exchange_claim_remote_qp(struct cm_id *id);

/* Converts a timeout from InfiniBand's encoding as an exponent. */
int64_t exchange_duration_ns(unsigned int exponent);

/* Stores the parameters of a connect or accept command. */
void exchange_set_own_params(struct cm_id *id, const struct ucma_abi_conn_param *param,
			     struct ucma_abi_ece ece);

/* XRC's messages leave out what only the other direction would need. */
struct conn_params exchange_sent_params(const struct cm_id *id);

/* -EINVAL if `size` bytes of private data exceed `room`. `message` is a name for the trace. */
int exchange_check_data(size_t size, size_t room, const char *message);

/* connection.c */

enum reject_reason {
	REJECT_TIMEOUT = 4,
	REJECT_NO_SERVICE = 8,
	REJECT_STALE = 10,
	REJECT_UNKNOWN_GID = 12,
	REJECT_BY_CONSUMER = 28,
	REJECT_VENDOR_OPTION = 35,
};

int connection_accept(struct cm_id *id, const struct ucma_abi_conn_param *param,
		      struct ucma_abi_ece ece);
int connection_confirm(struct cm_id *id);
int connection_reject(struct cm_id *id, enum reject_reason reason, const void *data, size_t size);
int connection_notify(struct cm_id *id, uint32_t event);
void connection_disconnect(struct cm_id *id);

message_handler connection_receive_reject;

/* Answers a REQ or REP with a REJ from the receiving port. */
void connection_refuse(const struct cm_message *message, enum reject_reason reason,
		       const char *cause);

/* If the sender's QP is already in another connection, ends that one and rejects the sender. */
bool connection_refuse_stale(const struct cm_message *message);

/* Sends the REJ, DREQ or DREP that is due when the id is destroyed. */
void connection_abandon(struct cm_id *id);

/* Disconnects both ends, as if each had received a DREQ from the other. */
void connection_force_disconnect(struct cm_id *id);

/* sidr.c */

enum sidr_status {
	SIDR_NO_SERVICE = 1,
	SIDR_REJECTED = 2,
};

/* Resets the id's qkey to its port space's default. */
int sidr_reset_qkey(struct cm_id *id);

int sidr_accept(struct cm_id *id, const struct ucma_abi_conn_param *param);
int sidr_reject(struct cm_id *id, const void *data, size_t size);

message_handler sidr_receive_reject;

/* Rejects the id's unanswered request, if any, when the id is destroyed. */
void sidr_abandon(struct cm_id *id);

/* listener.c */

enum admission {
	ADMITTED,
	NO_SERVICE,
	REFUSED,
	NO_ROOM, /* the request is ignored, and its sender will retry */
};

/* Delivers a request at `sender->remote`. Sets `cause` for NO_SERVICE and REFUSED. */
enum admission listener_admit(struct cm_id *sender, const char **cause);

/* request.c */

int request_connect(struct cm_id *id, const struct ucma_abi_conn_param *param,
		    struct ucma_abi_ece ece);

/* groups.c */

struct cm_group {
	struct list_node node;
	union ibv_gid mgid;
	uint16_t lid;
	uint32_t qkey;
	uint32_t members;
};

/* A zero MGID asks the SA to assign one. Returns NULL, and sets `cause`, if the join is refused. */
struct cm_group *groups_join(const union ibv_gid *mgid, uint32_t qkey, const char **cause);
void groups_leave(struct cm_group *group);

uint64_t groups_join_count(void);

/* multicast.c */

int multicast_join(struct cm_id *id, const union sockaddr_any *addr, uint64_t uid,
		   uint32_t *handle);

int multicast_leave(const struct cm_channel *channel, uint32_t handle, uint32_t *events_read);
void multicast_leave_all(struct cm_id *id);

/* option.c */

int option_set(struct cm_id *id, uint32_t level, uint32_t name, const uint8_t *value, size_t size);

/* qp_attr.c */

/* `attr` starts as zeros. */
int qp_attr_for(struct cm_id *id, enum ibv_qp_state state, struct ib_uverbs_qp_attr *attr);

/* query.c */

void query_addresses(const struct cm_id *id, struct ucma_abi_query_addr_resp *response);
void query_gids(const struct cm_id *id, struct ucma_abi_query_addr_resp *response);
void query_route(const struct cm_id *id, struct ucma_abi_query_route_resp *response);

/* lifetime.c */

void lifetime_destroy(struct cm_id *id);
void lifetime_migrate(struct cm_id *id, struct cm_channel *channel);
void lifetime_close_channel(struct cm_channel *channel);

/* The device's ids get DEVICE_REMOVAL, and can then only be destroyed. */
void lifetime_remove_device(const struct sim_device *device);

/* command.c */

struct cm_command {
	const struct call *call;
	const struct sim_cm_request *request;
	struct sim_cm_reply *reply;
	struct cm_channel *channel;
};

int command_execute(const struct cm_command *command);

#endif
