/* SPDX-License-Identifier: BSD-2-Clause */
/* Fault injection: the pending faults, and which operations they hit. */
#ifndef SIM_DAEMON_FAULTS_H
#define SIM_DAEMON_FAULTS_H

#include <stddef.h>
#include <stdint.h>

enum {
	SIM_MAX_FAULTS = 64,
};

enum fault_point {
	FAULT_AT_REQUEST, /* a connection request or a SIDR request is sent */
	FAULT_AT_ADDRESS,
	FAULT_AT_ROUTE,
	FAULT_AT_WORK, /* a send queue's request is started; counted only while it has faults */
	FAULT_POINT_COUNT
};

enum fault_action {
	FAULT_NONE,
	FAULT_REJECT, /* a request: as if the listener had called rdma_reject() */
	FAULT_DROP,   /* a request: lost with all its retries, so UNREACHABLE with -ETIMEDOUT */
	FAULT_FAIL,   /* a resolution: ADDR_ERROR or ROUTE_ERROR; a work request: `status` */
};

/* The action, or with FAULT_NONE the usual outcome, comes after the delay. */
struct fault_verdict {
	enum fault_action action;
	int64_t delay_ns;
	uint32_t status;
};

/* A fault with a countdown triggers once. Any other triggers at random until it is cleared. */
struct fault {
	enum fault_point point;
	enum fault_action action;
	int64_t delay_ns;
	uint32_t countdown; /* 1 for the next operation */
	uint32_t percent;
	uint32_t status; /* an enum ibv_wc_status */
};

/* Call once for each valid operation: this counts the operation, and traces any fault. */
struct fault_verdict faults_apply(enum fault_point point);

/* -ENOSPC beyond SIM_MAX_FAULTS. */
int faults_add(const struct fault *fault);
void faults_clear(void);

/* The pending faults, oldest first. NULL past the end. */
const struct fault *faults_pending(size_t index);
uint64_t faults_operation_count(enum fault_point point);

/* The words of the control language. FAULT_NONE is "delay". */
const char *fault_point_name(enum fault_point point);
const char *fault_action_name(enum fault_action action);

#endif
