/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream_qp on a verbs QP that works only when it is told to, and fails the test on any misuse: a
 * queue that overflows, too much inline data, memory that is not registered or changes before it is
 * sent.
 */
#ifndef TEST_FAKE_QP_H
#define TEST_FAKE_QP_H

#include "rsocket/stream/qp.h"

struct fake_qp {
	struct stream_qp qp;
	int refusal; /* the errno with which sends are refused */

	uint32_t requests;    /* posted so far */
	uint32_t unexecuted;  /* of those */
	uint32_t signals;     /* signalled requests among the unexecuted */
	uint32_t receives;    /* posted and unused */
	uint32_t messages;    /* posted so far */
	uint32_t word;	      /* of the last message */
	struct remote_sge to; /* of the last write */
	const uint8_t *bytes; /* of the last write, until it is executed */
};

extern struct fake_qp fake;

void fake_qp_open(struct sizes sizes, bool iwarp);

/* Carries out the oldest sends, at most this many. */
void fake_qp_execute(uint32_t count);

/* The peer's message, which uses a receive. */
void fake_qp_deliver(uint32_t word);

/* Adds any other completion. */
void fake_qp_complete(struct ibv_wc wc);

#endif
