/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A node is one workload's server and clients on one host. It checks bytes and the length of calls
 * itself, and reports how each session has ended to campaign.py, which knows the faults.
 */
#ifndef CAMPAIGN_NODE_H
#define CAMPAIGN_NODE_H

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/list.h"

/* One end of one connection, or of one series of datagrams. */
struct session {
	uint64_t id; /* chosen by the client; all sizes and bytes follow from it */
	bool is_client;
	bool has_deadline; /* and so may fail on a healthy link */
	bool saw_end_of_file;
	struct sockaddr_in peer;
	unsigned int client_port;
	uint64_t sent;
	uint64_t received;
	int64_t started;
	const char *failed_call; /* the first; NULL if there was none */
	int error;
	const char *_Atomic call;
	_Atomic int64_t call_started;
	pthread_t thread;
	struct list_node in_node;
};

struct workload {
	const char *name;
	bool variant;	     /* asynchronous ids, or libc's sockets */
	bool is_interrupted; /* by a signal twice a second, which ends waits that have no time-out
			      */
	void (*serve)(const struct sockaddr_in *address); /* calls report_ready(); never returns */
	void (*visit)(struct session *session);
};

extern const struct workload *workload;

void rc_serve(const struct sockaddr_in *address);
void rc_visit(struct session *session);
void ud_serve(const struct sockaddr_in *address);
void ud_visit(struct session *session);
void stream_serve(const struct sockaddr_in *address);
void stream_visit(struct session *session);
void dgram_serve(const struct sockaddr_in *address);
void dgram_visit(struct session *session);

void report_ready(void);
/* What a stream has accepted must be known even if the node is killed. */
void report_send(const struct session *session, size_t size);
void session_report(const struct session *session);
/* Runs a server's session in a thread of its own. */
void session_spawn(void (*run)(struct session *session, void *argument), void *argument);
/* Records the session's first failure, and returns false. */
bool session_fail(struct session *session, const char *call, int error);

/* Ends the node, for something that no fault of a link can excuse. */
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define REQUIRE(condition)                                                          \
	do {                                                                        \
		if (!(condition))                                                   \
			violation("%s:%d: %s: %m", __FILE__, __LINE__, #condition); \
	} while (0)

void session_enter(struct session *session, const char *call);

/* Makes a call that must end in time. */
#define TIMED(session, call) (session_enter(session, #call), (call))

/* A number below `limit` that depends on `key` and `index` alone. */
uint64_t draw(uint64_t key, uint64_t index, uint64_t limit);
/* From 1 to 2^bits, and as often small as large. */
size_t draw_size(uint64_t key, uint64_t index, unsigned int bits);
void pattern_fill(uint64_t key, uint64_t offset, uint8_t *bytes, size_t size);
void pattern_check(uint64_t key, uint64_t offset, const uint8_t *bytes, size_t size);
void sleep_ms(uint64_t ms);

#endif
