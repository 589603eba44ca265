/* SPDX-License-Identifier: BSD-2-Clause */
/* The fabric's process: it stands in for the kernel, the subnet and ibacm. */
#ifndef SIM_DAEMON_DAEMON_H
#define SIM_DAEMON_DAEMON_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/acm_wire.h"
#include "common/list.h"
#include "sim/common/protocol.h"
#include "sim/common/topology.h"

/* Makes a fabric without devices. `fabric` must last. */
int daemon_prepare(const char *fabric, int listener, uint64_t seed);

/* Serves the listening socket until the last holder has gone. False if none ever came. */
bool daemon_run(void);

/* One call, as the module that answers it sees it. Its result is what the handler returns. */

struct call {
	uint32_t session;
	pid_t pid;
	/* Anything at all, but aligned, and followed by zeros up to SIM_MAX_PAYLOAD + 1 bytes. */
	const void *request;
	size_t request_size;
	int request_fd; /* or -1. A handler that keeps it sets this to -1 */
	void *reply;	/* SIM_MAX_PAYLOAD bytes, aligned and zeroed */
	size_t reply_size;
	int reply_fd; /* or -1. It is closed once it is sent */
};

/* topology_page.c */

enum change_kind {
	CHANGE_DEVICE_ADDED,
	CHANGE_DEVICE_REMOVED,
	CHANGE_PORT_UP,
	CHANGE_PORT_DOWN,
	CHANGE_LID,
	CHANGE_ADDRESS_ADDED,
	CHANGE_ADDRESS_REMOVED,
};

/* Told when the board already shows it. */
struct change {
	enum change_kind kind;
	struct sim_port_ref place;	   /* for a device, its first port */
	const struct sim_address *address; /* for an address */
};

struct observer {
	void (*changed)(const struct change *change);
	struct list_node node;
};

extern struct sim_topology_page *topology_page;

int topology_page_init(uint64_t seed);

/* A new descriptor, through which the board cannot be written. */
int topology_page_open(void);

void topology_observe(struct observer *observer);

/* Put these around every write to the topology. With NULL for the change nobody is told. */
void topology_begin_change(void);
void topology_end_change(const struct change *change);

/* host.c */

/* A machine that will not tell has none. */
void host_read(void);

/* Those that are up, other than 127/8 and ::1; link-local ones last. NULL after the last. */
const struct sim_address *host_address(size_t index);

/* 0 if there is no such interface. */
uint32_t host_interface_index(const char *name);

/* acm.c */

/* Starts it too. `fabric` must last. */
int acm_init(const char *fabric);

/* Neither minds being repeated. Stopping closes the clients' connections. */
int acm_start(void);
void acm_stop(void);

bool acm_is_running(void);

/* acm_answer.c */

/* False if the `size` bytes are not one message, and so earn no reply. */
bool acm_answer(const struct sim_topology *topology, const struct acm_message *request, size_t size,
		struct acm_message *reply);

/* Only a resolution has its length in the host's byte order. */
uint16_t acm_length(const struct acm_header *header);

/* registry.c */

/* The calls of verbs_protocol.h. */
int registry_answer(enum sim_call number, struct call *call);

void registry_end_session(uint32_t session);

void registry_renumber(uint32_t former, uint32_t session);

/* cm/cm.c */

struct cm_counts {
	uint32_t ids; /* that exist now */
	/* What has reached the subnet administrator, which on a real subnet is the costly part. */
	uint64_t path_queries;
	uint64_t joins;
};

/* Call it once the board is there. `fabric` must last. */
void cm_init(const char *fabric);

int cm_open(struct call *call);
int cm_command(struct call *call);
void cm_renumber(uint32_t former, uint32_t session);

/* Both ends get DISCONNECTED. `port` is the listener's, or 0 for all. Returns how many it ended. */
unsigned int cm_disconnect_established(uint16_t port);

/* Gives the address of each listener in turn, and then NULL. `*cursor` starts as 0. */
const union sockaddr_any *cm_next_listener(uint32_t *cursor);

struct cm_counts cm_count(void);

#endif
