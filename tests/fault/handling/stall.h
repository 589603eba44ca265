/* SPDX-License-Identifier: BSD-2-Clause */
/* Synchronous calls that wait for as long as the test likes, because it plays their peer. */
#ifndef FAULT_HANDLING_STALL_H
#define FAULT_HANDLING_STALL_H

#include "common.h"

/* Each fabric has the first stall_count() of these. */
enum stall_kind {
	STALL_GET_REQUEST,
	STALL_CONNECT,
	STALL_ACCEPT,
	STALL_DISCONNECT,
	STALL_DATAGRAM_CONNECT,
	STALL_RESOLVE_ADDR,
	STALL_KINDS,
};

struct stall {
	enum stall_kind kind;
	enum fabric_device device;
	/* The synchronous id, which is one of the pair. */
	struct rdma_cm_id *id;
	struct pair pair;
	struct rdma_event_channel *channel;
	struct background job;
};

int stall_count(void);
/* Adds a test that runs once for each kind, which it reads from _i. */
#define add_for_each_stall(tests, test) tcase_add_loop_test(tests, test, 0, stall_count())

/* Does everything that comes before the call. */
void stall_prepare(struct stall *stall, enum stall_kind kind, enum fabric_device device);
/* Makes the call. */
int stall_call(void *stall);
/* Makes the call in stall->job, until it sleeps: in SYS_poll with a deadline, else in SYS_write. */
void stall_start(struct stall *stall, long system_call);
/* Lets the call in stall->job succeed, and checks that its work was done, and only once. */
void stall_complete(struct stall *stall);
/* Destroys stall->id alone. */
void stall_destroy_id(struct stall *stall);
void stall_close(struct stall *stall);

/* An address on the device's link that no host has. */
union address silent_address(enum fabric_device device);
/* Makes the first device's silent address resolve, or silences it again. */
void let_silent_host_answer(bool answers);

#endif
