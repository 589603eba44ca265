/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The layout of the memfd in which a process describes its sockets to rdma_stat. It is an array of
 * slots: the header, and then one record for each socket. Values have the host's byte order, and
 * the layout is the same for 32-bit and 64-bit processes. Each change to it needs a new version.
 */
#ifndef COMMON_STAT_FILE_H
#define COMMON_STAT_FILE_H

#include <assert.h>
#include <stdatomic.h>

#include "common/sockaddr.h"

#define STAT_FILE_NAME "rdma-cm-stat"

enum {
	STAT_VERSION = 1,
	STAT_SLOT_SIZE = 512,
	STAT_MOST_SLOTS = 1 << 18,
	STAT_REASON_SIZE = 192,
};

enum stat_total {
	STAT_CONNECTED,
	STAT_REFUSED,
	STAT_RESET,
	STAT_MOVES,
	STAT_RETURNS,
	STAT_FALLBACKS,
	STAT_IBACM_HITS,
	STAT_PATH_CACHE_HITS,
	STAT_TOTALS,
};

struct stat_header {
	uint32_t version;
	/* In the writer's PID namespace. A child of _Fork() or clone() inherits the file. */
	int32_t pid;
	uint64_t totals[STAT_TOTALS];
	/* Why the preload library keeps every socket on TCP, or empty. */
	char reason[STAT_REASON_SIZE];
};

enum stat_kind {
	STAT_FREE,
	STAT_STREAM,
	STAT_DGRAM,
	/*
	 * A kernel socket under the preload library. The kernel has its addresses and its state,
	 * until a reset.
	 */
	STAT_TCP,
};

/* All but the last have the numbers of the kernel's TCP states. */
enum stat_state {
	STAT_ESTABLISHED = 1,
	STAT_SYN_SENT = 2,
	STAT_SYN_RECV = 3,
	STAT_FIN_WAIT1 = 4,
	STAT_FIN_WAIT2 = 5,
	STAT_CLOSE = 7,
	STAT_CLOSE_WAIT = 8,
	STAT_LISTEN = 10,
	STAT_UNCONNECTED = 12,
};

/* The part of a record that changes only between stat_begin() and stat_end(). */
struct stat_identity {
	uint8_t kind;
	uint8_t state;
	uint8_t is_on_rdma;
	uint8_t reserved[5];
	/* A TCP socket's inode, or else a number that no other socket of the process has had. */
	uint64_t id;
	union sockaddr_any local;
	union sockaddr_any peer;
	char device[IBV_SYSFS_NAME_MAX];
	char reason[STAT_REASON_SIZE]; /* why RDMA does not carry it */
};

struct stat_record {
	atomic_uint sequence; /* odd while `identity` changes */
	uint32_t index;
	struct stat_identity identity;

	/*
	 * All count bytes, and leave out what the kernel has carried or holds. Neither total
	 * includes its queue. A TCP socket's totals cover all processes that have had it on RDMA.
	 */
	uint64_t sent;
	uint64_t received;
	uint64_t send_queue;
	uint64_t receive_queue; /* for a listener, the connections that await raccept() */
	uint64_t pinned;
	/* The kernel's counts include these bytes, which the preload library has added. */
	uint64_t tokens_sent;
	uint64_t tokens_received;
	/* What a datagram socket has passed by UDP, beside `sent` and `received`. */
	uint64_t udp_sent;
	uint64_t udp_received;
	/* When a timer last copied the counts, in nanoseconds of CLOCK_MONOTONIC, or 0. */
	int64_t counted_at;
};

union stat_slot {
	struct stat_header header;
	struct stat_record record;
	char bytes[STAT_SLOT_SIZE];
};

static_assert(sizeof(struct stat_header) == 264, "file layout");
static_assert(sizeof(struct stat_identity) == 368, "file layout");
static_assert(sizeof(struct stat_record) == 456, "file layout");
static_assert(sizeof(union stat_slot) == STAT_SLOT_SIZE, "file layout");

#endif
