/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each check has a connecting and a listening side. They run in two processes, on one host or two,
 * and keep in step over a control socket. The parent processes open no device: they start the
 * sides, stop them when their time is up, and exchange the verdicts.
 */
#ifndef SELFTEST_H
#define SELFTEST_H

#include <stdbool.h>
#include <stdint.h>

#include "../attempt.h"
#include "../ibacm.h"

#define CHECK_COUNT 15
#define FACT_SIZE   192
#define TEXT_SIZE   300

#define RESOLVE_TIMEOUT_MS 4000

/* What a bug report needs. An empty text is unknown. The peer's facts are only ever printed. */
enum host_fact {
	HOST_NAME,
	HOST_PROGRAM,
	HOST_LIBRARY,
	HOST_LIBRARY_FILE,
	HOST_LIBIBVERBS,
	HOST_LIBC,
	HOST_KERNEL,
	HOST_SYSTEM,
	HOST_MEMLOCK,
	HOST_IBACM,
	HOST_FACTS
};

enum port_fact {
	PORT_NAME, /* DEVICE:NUMBER */
	PORT_TRANSPORT,
	PORT_ADDRESS,
	PORT_GID,
	PORT_MTU,
	PORT_ADAPTER,
	PORT_DRIVER,
	PORT_PROVIDER,
	PORT_FIRMWARE,
	PORT_FACTS
};

struct host_facts {
	char text[HOST_FACTS][FACT_SIZE];
};

struct port_facts {
	char text[PORT_FACTS][FACT_SIZE];
};

enum outcome {
	OUTCOME_NONE, /* not asked for */
	OUTCOME_PASSED,
	OUTCOME_SKIPPED,
	OUTCOME_FAILED,
	/* Only in the verdict of one side: */
	OUTCOME_TIMED_OUT,
	OUTCOME_ABANDONED, /* the other side ended first; the text is this side's step */
};

struct result {
	enum outcome outcome;
	char text[3 * TEXT_SIZE];
};

struct port {
	struct port_facts facts;
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t number;
	uint32_t index; /* among all ports, from 1 */
	uint32_t mtu;
	bool is_active, is_infiniband, is_iwarp, has_multicast, has_xrc;
};

/* Both are AF_UNSPEC where a port lacks them. */
struct addresses {
	union address ip, gid;
};

/* From a port to itself or to a peer: one section of the report. */
struct path {
	struct port port;
	struct addresses own, other;
	bool has_ipv4, has_ipv6; /* the port, for its loopback addresses */

	/* The rest of this block is for two hosts. */
	bool has_peer;
	char peer_name[FACT_SIZE];
	union address control; /* the peer's TCP address */
	int session;	       /* the socket that stays open while the client tests, or -1 */
	__be64 token;	       /* names the session in each request for a check */
	struct host_facts peer_host;
	struct port_facts peer_port;

	/* Unless this is OUTCOME_NONE, it says why the checks did not run, or not all of them. */
	struct result setup;
	struct result results[CHECK_COUNT];
};

struct run {
	/* The options. */
	const char *device;
	uint8_t port_number; /* 0: all of the device's */
	uint16_t tcp_port;
	struct in6_addr peer_gid; /* or :: */
	bool wanted[CHECK_COUNT];
	double time_limit;

	double start; /* on the clock of now() */
	struct host_facts host;
	struct ibacm ibacm;
	struct result setup; /* like path->setup, for the whole run */
	struct path *paths;
	size_t path_count;
};

/* The shares of the time limit by which each phase must have ended. */
#define PORTS_LISTED	0.15
#define IBACM_PROBED	0.22
#define PATHS_FOUND	0.37
#define PEERS_GREETED	0.45
#define CHECKS_STARTED	0.70
#define CHECKS_STOPPED	0.94
#define VERDICTS_SHARED 0.98

/* facts.c */

void describe_host(struct host_facts *facts);
/* For a job. */
void describe_port(struct port *port, struct ibv_context *verbs, uint8_t number);
void set_fact(char fact[FACT_SIZE], const char *format, ...) __attribute__((format(printf, 2, 3)));
uint32_t mtu_bytes(unsigned int code);

/* ports.c */

/* Adds a path for each port that the options choose, or else sets run->setup. */
void list_ports(struct run *run);
/* Appends a path, which moves the others. */
struct path *add_path(struct run *run);
/* Runs @job side by side for each path from @first on whose setup has no result yet. */
void prepare_paths(struct run *run, size_t first, void (*job)(void *preparation), int timeout_ms);

struct preparation {
	const struct run *run;
	struct path path;
};

/* The job for one host. */
void find_own_addresses(void *preparation);
/* For a job: the address of @port in @family, or false. */
bool find_port_address(const struct port *port, int family, union address *address);
/* For a job: takes the port and the path's own addresses from a bound id. */
void adopt_port(struct path *path, struct rdma_cm_id *id);
bool is_on_port(const struct rdma_cm_id *id, const struct port *port);
union address native_address(const union ibv_gid *gid, __be16 pkey);

/* checks.c */

const char *check_name(unsigned int check);
/* -1 if there is none of that name. */
int find_check(const char *name);
bool check_may_be_skipped(unsigned int check);
/* NULL if the check applies, as far as this host can tell without trying. */
const char *reason_to_skip(const struct run *run, const struct path *path, unsigned int check);

/* tasks.c */

/* Milliseconds until this share of the time limit has passed; never negative. */
int ms_until(const struct run *run, double share);
int ms_before(double deadline);

/* schedule.c */

/* Runs the wanted checks on each path that is set up, as the connecting side or as both. */
void run_checks(struct run *run);

/* client.c and server.c */

void greet_peers(struct run *run, char **names, size_t count);
void leave_peers(struct run *run);
/* Serves one client, and starts the clock when it comes. */
void serve(struct run *run, const char *address);

/* print.c */

void set_result(struct result *result, enum outcome outcome, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* OUTCOME_SKIPPED if nothing was tested. */
enum outcome overall_outcome(const struct run *run);
bool has_failure(const struct path *path);
void print_text(const struct run *run);
void print_json(const struct run *run);

#endif
