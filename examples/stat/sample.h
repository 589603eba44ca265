/* SPDX-License-Identifier: BSD-2-Clause */
/* One look at the processes that use rsockets or the preload library, and at their sockets. */
#ifndef EXAMPLES_STAT_SAMPLE_H
#define EXAMPLES_STAT_SAMPLE_H

#include <sys/types.h>

#include "../files.h"
#include "common/stat_file.h"

enum transport {
	TRANSPORT_RDMA,
	TRANSPORT_TCP,
	TRANSPORT_UDP,
	TRANSPORTS,
};

enum {
	STATES = STAT_UNCONNECTED + 1,
	LONGEST_COMMAND = 15,
};

struct process {
	pid_t pid;
	struct line command;
	bool is_preloaded;
	bool is_shown;
	bool has_lost_file;	   /* it has given the descriptor up, so its records are unknown */
	struct stat_header header; /* zeros if the process has no file */
	uint64_t connections[TRANSPORTS];
	uint64_t pinned;
};

struct connection {
	size_t process;	 /* the index in the sample */
	pid_t pid;	 /* of that process */
	bool has_record; /* or else only the kernel has described it */
	bool is_others;	 /* it counts in the totals of a process that is not in the sample */
	struct stat_identity identity;
	enum transport transport;

	bool has_bytes; /* false if the kernel would not tell its share */
	uint64_t sent;
	uint64_t received;
	uint64_t rdma_sent;
	uint64_t rdma_received;
	uint64_t send_queue;
	uint64_t receive_queue;
	uint64_t pinned;

	/* In bytes per second, since the sample before. */
	double counted_at; /* as the sample's time */
	bool has_rates;
	double send_rate;
	double receive_rate;
};

struct sample {
	double time; /* seconds on the monotonic clock */
	struct process *processes;
	size_t process_count;
	struct connection *connections;
	size_t connection_count;
	/* Processes of another release, whose files have another layout. */
	unsigned int unreadable;
};

/* sample.c */

extern const char *const transport_names[TRANSPORTS + 1];
extern const char *const state_names[STATES + 1];
extern const char *const total_names[STAT_TOTALS];

/* Looks at the process `only`, or at all that this user may inspect if that is 0. */
struct sample sample_take(pid_t only);
void sample_add_rates(struct sample *sample, const struct sample *earlier);
void sample_free(struct sample *sample);

/* Returns "stream", "dgram" or "preload". */
const char *connection_type(const struct connection *connection);
const char *connection_state(const struct connection *connection);

/* Makes room for one more element, and returns the array. Exits if there is no memory. */
void *array_grow(void *array, size_t count, size_t size);

/* process.c */

/* What /proc shows of one process. */
struct inspection {
	struct process process;
	pid_t thread;	  /* one that has not ended */
	uint64_t *inodes; /* of its sockets */
	size_t inode_count;
	struct stat_record *records;
	size_t record_count;
	bool has_file; /* a descriptor for it, which may be the parent's */
	bool has_other_layout;
};

/* Returns false if the process uses neither library, is not this user's, or has ended. */
bool process_inspect(pid_t pid, struct inspection *inspection);

/* tcp.c */

struct tcp_socket {
	uint64_t inode;
	union sockaddr_any local;
	union sockaddr_any peer;
	uint8_t state;
	uint32_t send_queue;
	uint32_t receive_queue;

	bool has_bytes;
	uint64_t sent;
	uint64_t received;
	uint64_t segments; /* those with data, in both directions */
};

/* Finds a TCP socket in the network namespace of the thread, or returns NULL. */
const struct tcp_socket *tcp_find(pid_t thread, uint64_t inode);

/* Makes tcp_find() ask the kernel again. */
void tcp_forget(void);

/* filter.c */

/* A field that is 0 or NULL lets everything pass. */
struct filter {
	bool shows_all;
	uint8_t state;
	enum transport transport; /* TRANSPORTS for any */
	pid_t pid;
	const char *command;
	const char *device;
	uint16_t port;
	bool has_host;
	struct in6_addr host;
};

struct view {
	const struct connection **connections; /* those that are shown, by process */
	size_t count;
	bool is_summary;
	bool has_rates;
};

/* Fills in the view's connections, and each process's `is_shown` and sums. */
void filter_apply(const struct filter *filter, struct sample *sample, struct view *view);

/* print_text.c, print_json.c and print_prometheus.c */

void print_text(const struct sample *sample, const struct view *view);
void print_json(const struct sample *sample, const struct view *view);
void print_prometheus(const struct sample *sample, const struct view *view);

/* format.c */

/* Printable ASCII, in which a backslash, a quote and every other byte appear as \xNN. */
struct escaped {
	char text[4 * STAT_REASON_SIZE];
};

struct escaped escape(const char *text, bool keeps_blanks);

struct endpoint_text {
	char text[INET6_ADDRSTRLEN + sizeof("[%18446744073709551615]:65535")];
};

bool endpoint_exists(const union sockaddr_any *address);

/* An address with its port, or "*" if there is none. */
struct endpoint_text endpoint_format(const union sockaddr_any *address);

#endif
