/* SPDX-License-Identifier: BSD-2-Clause */
/* Queue pairs on the first port of RDMA_TEST_DEVICE, connected by hand: no CM takes part. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include <infiniband/verbs.h>
#include <stdbool.h>

enum {
	PORT = 1,
	MEMORY_SIZE = 8192,
	MAX_DEPTH = 16,
	MAX_SGES = 3,
	MAX_INLINE = 32,
	GRH_SIZE = 40,
	QKEY = 0x1234,
	IMMEDIATE = 0x1020304,
	REMOTE_ACCESS = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	FULL_ACCESS = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS,
};

/* All zero is a reliable QP that allows everything and waits for receives without end. */
struct shape {
	bool datagrams;
	bool unreliable; /* UC */
	bool shared_receives;
	bool extended; /* the QP has every ibv_wr_*() call of its type */
	bool signal_all;
	bool few_rnr_retries;
	bool few_retries; /* gives up on a silent peer within about 10 ms */
	int denied_access;
	int cq_size;
	size_t memory_size;
};

/* What one end has to know of the other to connect to it. */
struct qp_info {
	uint32_t qp_num;
	uint32_t rkey;
	uint64_t address;
};

/* Each end has its own context, and one CQ for both queues. */
struct end {
	const char *name;
	struct shape shape;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	char *bytes;
	struct qp_info peer;
	struct ibv_wc last;	 /* the latest completion that was taken */
	bool blamed_the_request; /* the latest post set bad_wr */
};

/* At first the sender's memory repeats the alphabet, and the receiver's is full of dots. */
extern struct end sender, receiver;

struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sges[MAX_SGES + 1];
};

struct transition {
	struct ibv_qp_attr attr;
	int mask;
};

int64_t now_ms(void);
void sleep_ms(int duration);

/* Call this once, before any scenario is forked. */
void fixture_prepare(void);

/* Leaves the QP in RESET. */
void open_end(struct end *end, struct shape shape);
struct ibv_qp_init_attr qp_attributes(const struct end *end);
struct qp_info qp_info_of(const struct end *end);
struct ibv_port_attr port_of(const struct end *end);
/* Returns the address of the end's own port. It is global only on RoCE. */
struct ibv_ah_attr address_of(const struct end *end);

/* Exactly what is required to enter a state from the one before. */
struct transition transition_to(const struct end *end, enum ibv_qp_state state);
int modify(struct end *end, struct transition transition);
/* Goes through every state from INIT to this one. */
void bring_up(struct end *end, enum ibv_qp_state state);

/* Takes the QP through RESET to RTS, and empties its CQ. */
void restart(struct end *end);

/*
 * Both open the sender and the receiver and exchange their QP numbers and keys. connect_pair() also
 * brings the QPs to RTS.
 */
void open_pair(struct shape senders, struct shape receivers);
void connect_pair(struct shape senders, struct shape receivers);
#define PLAIN	    ((struct shape){ 0 })
#define FEW_RETRIES SHAPE(.few_retries = true)
#define SHAPE(...)  ((struct shape){ __VA_ARGS__ })

/* Registers the first `size` bytes of the end's memory once more. */
struct ibv_mr *register_again(const struct end *end, size_t size, int access);

struct ibv_sge sge_at(const struct end *end, size_t offset, uint32_t length);

/* A signalled request with one SGE, from the start of the end's memory to that of its peer's. */
struct request request(const struct end *end, uint64_t id, enum ibv_wr_opcode opcode,
		       uint32_t length);
/* These two return an errno. */
int try_post(struct end *end, struct request request);
int try_receive(struct end *end, uint64_t id, struct ibv_sge *sges, int count);

void post(struct end *end, struct request request);
void post_send(struct end *end, uint64_t id, uint32_t length);
void post_receive(struct end *end, uint64_t id, size_t offset, uint32_t length);

#endif
