/* SPDX-License-Identifier: BSD-2-Clause */
/* Steps and constants that the tests of the CM calls share. */
#ifndef TEST_CM_HELPERS_H
#define TEST_CM_HELPERS_H

#include "support.h"

/* The reasons that the InfiniBand connection protocol gives for a refusal. */
enum {
	REJECT_NO_LISTENER = 8,
	REJECT_BY_CONSUMER = 28,
	REJECT_ECE = 35,
	DATAGRAM_NO_LISTENER = 1,
	DATAGRAM_REJECTED = 2,
};

/* A documentation address to which the guest has no route. */
#define UNROUTED_ADDRESS "203.0.113.1"

/* A primary, reversible path for management and data: the only kind that the kernel takes. */
#define USABLE_PATH_FLAGS 0x2b

/* The qkey of the broadcast groups on the InfiniBand fabric. */
#define IPOIB_QKEY 0x0b1b

/* Every datagram is received behind room for a global route header. */
#define GRH_SIZE sizeof(struct ibv_grh)

/* Adds a test that runs once for each IP family, which it reads from FAMILY. */
#define add_for_each_family(tests, test) tcase_add_loop_test(tests, test, 0, 2)
/* The same, and on InfiniBand once more for AF_IB. */
#define add_for_ip_and_gid(tests, test) \
	tcase_add_loop_test(tests, test, 0, fabric_has(FABRIC_INFINIBAND) ? 3 : 2)
#define FAMILY (((const int[]){ AF_INET, AF_INET6, AF_IB })[_i])

/* The context that rdma_get_devices() lists for the device, or NULL. */
struct ibv_context *listed_context(enum fabric_device device);
void assert_on_device(struct rdma_cm_id *id, enum fabric_device device);
void assert_port_has_gid(struct rdma_cm_id *id, const union ibv_gid *gid);
/* Connects to a wildcard listener at the device's address, and sends a message. */
void assert_connects_through(struct rdma_cm_id *listener, enum fabric_device device);

/* Like pair_prepare(), but the listener is only bound, so connections to it are refused. */
struct pair pair_without_listener(enum rdma_port_space ps);
struct rdma_cm_id *synchronous_listener(enum rdma_port_space ps);
/* A synchronous id with a route to the listener, and a QP. */
struct rdma_cm_id *synchronous_client(struct rdma_cm_id *listener);
/* Checks the event that a synchronous id keeps from its last call. */
void assert_holds(struct rdma_cm_id *id, enum rdma_cm_event_type type);
/* For background_start(): rdma_connect() without parameters, and migration to no channel. */
int connect_by_default(void *id);
int make_synchronous(void *id);

/* Like pair_request(), and returns what the server saw, without the private data. */
struct rdma_conn_param request_parameters(struct pair *pair, struct rdma_conn_param *param);
/* The status of the REJECTED event that follows rdma_reject(). */
int rejection_status(void);
/* Takes the event that an RC or UD client gets after rdma_reject(). */
void expect_rejection(struct rdma_cm_id *client);

/* Parameters that carry this much of a fixed pattern, which has no zero byte. */
struct rdma_conn_param param_with_data(uint8_t length);
/* The data starts with that much of the pattern, and the rest is zero. */
void assert_pattern(const void *data, size_t size, size_t length);

/* Asks for the first device's IPv4 address to be resolved, and leaves the event alone. */
void start_resolving(struct rdma_cm_id *id);
void await_queued_event(struct rdma_event_channel *channel);
/* A CQ of the application's, with no channel. */
struct ibv_cq *create_cq(struct rdma_cm_id *id);
void set_nonblocking(struct rdma_event_channel *channel);
int set_int_option(struct rdma_cm_id *id, int name, int value);

/* The path of a resolved id in wire format, with two values that the kernel would not choose. */
#define MARKED_MTU	  IBV_MTU_512
#define MARKED_FLOW_LABEL 0x12345
struct ibv_path_data marked_path(struct rdma_cm_id *id);

/* Takes a UD client's ESTABLISHED event, and returns where to send, without the private data. */
struct rdma_ud_param take_target(struct rdma_cm_id *client);
/* Sends a datagram from one id's QP and checks that the other's receives it. */
void assert_datagram_passes(struct rdma_cm_id *from, struct rdma_ud_param *target,
			    struct rdma_cm_id *to);

struct wire_header {
	uint8_t bytes[RDMA_IP_HEADER_SIZE];
};

/* The header that the kernel puts before an IP client's private data. */
struct wire_header wire_header(union address source, union address destination);

/* Writes the 4 or 16 bytes of an IP address. */
void copy_host(void *to, const union address *address);

#endif
