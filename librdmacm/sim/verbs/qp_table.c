/* SPDX-License-Identifier: BSD-2-Clause */
/* This process's QPs by number, and the owners of other numbers. */
#include "sim/verbs/qp.h"

#include <stdlib.h>

#include "sim/libc/session.h"

struct block {
	uint32_t first_number;
	struct qp *qps[SIM_QPS_PER_BLOCK];
};

static struct block *blocks[SIM_MAX_QP_BLOCKS];
static uint32_t block_count;
/* Maps the daemon's number for a block to its index in `blocks`, plus 1. */
static uint16_t places[SIM_QP_BLOCKS];
static uint32_t qp_count;
static uint32_t cursor;

static struct qp **slot(uint32_t position)
{
	return &blocks[position / SIM_QPS_PER_BLOCK]->qps[position % SIM_QPS_PER_BLOCK];
}

static int claim_block(void)
{
	struct sim_exchange exchange = { 0 };
	struct block *block;
	int ret;

	if (block_count == SIM_MAX_QP_BLOCKS)
		return verbs_refuse(ENOMEM, "a process has at most %d QPs", MAX_QPS);
	block = calloc(1, sizeof(*block));
	ret = block ? session_call(SIM_CALL_CLAIM_QPS, &exchange) : -ENOMEM;
	if (ret < 0) {
		free(block);
		return ret;
	}
	block->first_number = (uint32_t)ret * SIM_QPS_PER_BLOCK;
	blocks[block_count++] = block;
	places[ret] = (uint16_t)block_count;
	return 0;
}

/* A program that closes all its descriptors ends its session, and with it the claims. */
static bool has_lost_blocks(void)
{
	return !qp_count && block_count &&
	       session_number() != qp_table_owner(blocks[0]->first_number);
}

int qp_table_add(struct qp *qp)
{
	int ret;

	if (has_lost_blocks())
		qp_table_forget();
	ret = qp_count == block_count * SIM_QPS_PER_BLOCK ? claim_block() : 0;
	if (ret)
		return ret;
	/* Round robin delays the reuse of a number. */
	do
		cursor = (cursor + 1) % (block_count * SIM_QPS_PER_BLOCK);
	while (*slot(cursor));
	*slot(cursor) = qp;
	qp_count++;
	qp->ibv.qp_num =
		blocks[cursor / SIM_QPS_PER_BLOCK]->first_number + cursor % SIM_QPS_PER_BLOCK;
	return 0;
}

static uint32_t position_of(uint32_t number)
{
	return (places[number / SIM_QPS_PER_BLOCK] - 1U) * SIM_QPS_PER_BLOCK +
	       number % SIM_QPS_PER_BLOCK;
}

struct qp *qp_table_find(uint32_t number)
{
	const uint32_t block = number / SIM_QPS_PER_BLOCK;

	return block < SIM_QP_BLOCKS && places[block] ? *slot(position_of(number)) : NULL;
}

void qp_table_remove(const struct qp *qp)
{
	if (qp_table_find(qp->ibv.qp_num) != qp)
		return;
	*slot(position_of(qp->ibv.qp_num)) = NULL;
	qp_count--;
}

bool qp_table_is_empty(void)
{
	return !qp_count;
}

struct qp *qp_table_next(const struct qp *last)
{
	for (uint32_t i = last ? position_of(last->ibv.qp_num) + 1 : 0;
	     i < block_count * SIM_QPS_PER_BLOCK; i++)
		if (*slot(i))
			return *slot(i);
	return NULL;
}

uint32_t qp_table_owner(uint32_t number)
{
	const uint32_t block = number / SIM_QPS_PER_BLOCK;

	return block < SIM_QP_BLOCKS ? session_topology_page()->qp_owners[block] : 0;
}

void qp_table_forget(void)
{
	while (block_count) {
		struct block *block = blocks[--block_count];

		places[block->first_number / SIM_QPS_PER_BLOCK] = 0;
		free(block);
	}
	qp_count = 0;
	cursor = 0;
}
