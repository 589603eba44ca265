/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon: one process for each fabric, which stands in for the kernel, the subnet and ibacm. */
#ifndef SIM_DAEMON_DAEMON_H
#define SIM_DAEMON_DAEMON_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/acm_wire.h"
#include "common/list.h"
#include "sim/common/protocol.h"
#include "sim/common/topology.h"
#include "sim/common/usage.h"

enum {
	SIM_ERROR_SIZE = 256,
};

/* Sets up a fabric without devices. The string `fabric` must outlive the daemon. */
int daemon_prepare(const char *fabric, int listener, uint64_t seed, unsigned int host_count);

/* Kills the processes that use the fabric as this host from namespaces of their own. */
void daemon_kill_guests(unsigned int host);

/* Serves calls until the last reference is dropped. False if none was ever taken. */
bool daemon_run(void);

/* One call, as its handler sees it. The handler's return value is the call's result. */
struct call {
	uint32_t session;
	pid_t pid;
	unsigned int host;
	/* Untrusted, but aligned and padded with zeros to SIM_MAX_PAYLOAD + 1 bytes. */
	const void *request;
	size_t request_size;
	int request_fd; /* or -1; a handler that keeps it sets this to -1 */
	void *reply;	/* SIM_MAX_PAYLOAD bytes, aligned and zeroed */
	size_t reply_size;
	int reply_fd; /* or -1; closed after the reply is sent */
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

/* Observers get a change after the topology page shows it. */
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

/* Returns a new descriptor of the page, which is sealed against writing. */
int topology_page_open(void);

void topology_observe(struct observer *observer);

/* Call these around every write to the topology. A NULL `change` notifies no observer. */
void topology_begin_change(void);
void topology_end_change(const struct change *change);

/* host.c */

/* Reads the host's interfaces and addresses. If that fails, the host counts as having none. */
void host_read(void);

/* The addresses that are up, except 127/8 and ::1, with link-local ones last. NULL past the end. */
const struct sim_address *host_address(size_t index);

/* 0 if there is no such interface. */
uint32_t host_interface_index(const char *name);

/* hosts/ */

/* Moves the daemon to namespaces of its own. The string `fabric` must outlive the daemon. */
int hosts_prepare(const char *fabric, char error[SIM_ERROR_SIZE]);

/* Call once the devices are declared. */
int hosts_start_all(char error[SIM_ERROR_SIZE]);

/* -ENXIO if there is no such host, and -EHOSTDOWN if it has crashed. */
int hosts_check_running(uint32_t host);

int hosts_answer_namespace(struct call *call);

/* Makes the hosts' IP network obey the partitions, the crashes and the ports' states. */
int hosts_update_network(void);

/* acm.c */

/* Stopping closes the connections of the host's clients. */
void acm_set_running(unsigned int host, bool runs);

/* acm_answer.c */

/* False if the `size` bytes are not exactly one message, which gets no reply. */
bool acm_answer(const struct sim_topology *topology, unsigned int host,
		const struct acm_message *request, size_t size, struct acm_message *reply);

/* A message's length. Only resolve messages have it in host byte order. */
uint16_t acm_length(const struct acm_header *header);

/* registry.c */

/* Answers the verbs calls of protocol.h. */
int registry_answer(enum sim_call number, struct call *call);

void registry_end_session(uint32_t session);

void registry_renumber(uint32_t former, uint32_t session);

/* usage.c */

/* A session's usage page. All zeros stands for none. */
struct usage {
	struct list_node node;
	struct sim_usage_page *page;
	uint32_t capacity; /* of the page's resources */
	uint32_t tag;	   /* the lowest number that no other page had */
	pid_t pid;
};

/* A number for an object, which is unique while up to 1,024 processes have pages. */
static inline uint32_t usage_number(const struct usage *usage, uint32_t index)
{
	return index << 10 | (usage->tag & 0x3ff);
}

/* Answers SIM_CALL_SHARE_USAGE. */
int usage_accept(struct usage *usage, const struct call *call);

/* Unmaps the page, and keeps its counts. */
void usage_retire(struct usage *usage);

/* Lists each struct usage that has a page. */
const struct list *usage_all(void);

/* A port's traffic since the fabric started. */
struct sim_counters usage_counters(unsigned int port_slot);

int usage_answer_counters(struct call *call);

/* cm/cm.c */

struct cm_counts {
	uint32_t ids; /* that exist now */
	/* Requests that reached the SA, which are the costly ones on a real subnet. */
	uint64_t path_queries;
	uint64_t joins;
};

/* Call after topology_page_init(). The string `fabric` must outlive the daemon. */
void cm_init(const char *fabric);

int cm_open(struct call *call);
int cm_command(struct call *call);
void cm_renumber(uint32_t former, uint32_t session);

/* Disconnects the connections to the listener's `port`, or all for 0. Returns how many. */
unsigned int cm_disconnect_established(uint16_t port);

/* Gives the address and host of each listener in turn, and then NULL. `*cursor` starts as 0. */
const union sockaddr_any *cm_next_listener(uint32_t *cursor, unsigned int *host);

/* Ends the ids of a host that has crashed, and which therefore cannot tell their peers. */
void cm_forget_host(unsigned int host);

/* How long each try of a CM message waits for its answer. 0 stands for the kernel's time. */
void cm_set_timeout(int64_t timeout_ns);
int64_t cm_timeout(void);

struct cm_counts cm_count(void);

#endif
