/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One side of a check, in a process of its own. Both sides run the same function. As in any job, a
 * failure ends the process, and so does the end of the other side.
 */
#ifndef SELFTEST_SIDE_H
#define SELFTEST_SIDE_H

#include <rdma/rdma_verbs.h>

#include "selftest.h"

/* Many packets, and no multiple of a page or an MTU. */
#define LARGEST_MESSAGE 100003
/* Bytes after a message, which must stay as they were. A GRH fits too. */
#define GUARD_SIZE  64
#define BUFFER_SIZE (LARGEST_MESSAGE + GUARD_SIZE)

struct side {
	const struct run *run;
	const struct path *path;
	unsigned int check;
	bool is_listener;
	int control;
	uint64_t seed; /* the same on both sides */
	int timeout_ms;

	/* For the parent: OUTCOME_SKIPPED or OUTCOME_ABANDONED, and a remark on a pass. */
	enum outcome ending;
	char remark[FACT_SIZE];

	/* The listening side binds to @own. The other connects from @own to @other. */
	union address own, other;
	bool is_loopback;
	enum rdma_port_space space;
	enum ibv_qp_type qp_type;
	uint32_t qkey; /* for establish() */

	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener, *id;
	struct rdma_ud_param ud; /* from the latest event */
	uint8_t *out, *in;	 /* of BUFFER_SIZE each */
	struct ibv_mr *mr;
	uint32_t max_inline;
};

/* checks.c: the job. */
void run_side(void *side);

/* connected.c, datagrams.c and rsockets.c: the checks. */
void check_sends(struct side *side);
void check_writes(struct side *side);
void check_reads(struct side *side);
void check_ibacm(struct side *side);
void check_xrc(struct side *side);
void check_ece(struct side *side);
void check_datagrams(struct side *side);
void check_qkey(struct side *side);
void check_multicast(struct side *side);
void check_stream_rsockets(struct side *side);
void check_datagram_rsockets(struct side *side);

/* lockstep.c: keeping in step with the other side, and the data that both expect. */

_Noreturn void skip(struct side *side, const char *reason);
_Noreturn void abandon(struct side *side);
_Noreturn void fail_with(const char *format, ...) __attribute__((format(printf, 1, 2)));

void tell(struct side *side, uint64_t value);
/* The other side's next value, which must not exceed @max. */
uint64_t hear(struct side *side, uint64_t max);
/* Whether hear() has something to read within a moment. */
bool has_spoken(struct side *side);
/* Tells and hears, so neither side goes on until the other has come this far. */
uint64_t exchange(struct side *side, uint64_t value, uint64_t max);
void await_other_side(struct side *side);
/* Waits until @fd is readable. */
void await_fd(struct side *side, int fd);
/* The listening side's @port becomes that of side->other. */
void share_port(struct side *side, uint16_t port);

/* The bytes depend on the seed, the sender and the size. */
void fill_message(const struct side *side, uint8_t *buffer, size_t size);
/* Checks that @buffer has what the other side's fill_message() made. */
void verify_message(const struct side *side, const uint8_t *buffer, size_t size);

/* side.c: ids, QPs and completions. */

void open_id(struct side *side);
/* Opens side->id, and binds it to side->own. */
void bind_id(struct side *side);
/* Makes side->id the listener, and tells the other side its port. */
void start_listening(struct side *side);

/* Gives the listening side a listener, and the other side an id with a route to it. */
void find_other_side(struct side *side);
/* Makes the request's id side->id. */
void await_request(struct side *side);
/* Also registers the buffers. */
void create_qp(struct side *side);
/*
 * Connects or accepts, with private data that the other side verifies. On iWARP the connecting side
 * may get a new id, QP and buffers.
 */
void establish(struct side *side);
/* The four calls above. */
void connect_sides(struct side *side);
/* Disconnects if there is a connection, and destroys everything. */
void close_side(struct side *side);

void await_event(struct side *side, enum rdma_cm_event_type type);
void post_receive(struct side *side);
/* Posts @request for the first @size bytes of @buffer, and waits until it has completed. */
void perform(struct side *side, struct ibv_send_wr request, const uint8_t *buffer, uint32_t size);
struct ibv_wc await_receive(struct side *side);

#endif
