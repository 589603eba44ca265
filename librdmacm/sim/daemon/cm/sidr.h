/* SPDX-License-Identifier: BSD-2-Clause */
/* Answering a UD lookup, and the qkeys that go with it. */
#ifndef SIM_DAEMON_CM_LOOKUP_H
#define SIM_DAEMON_CM_LOOKUP_H

#include "sim/daemon/cm/id.h"

enum lookup_status {
	LOOKUP_NO_SERVICE = 1,
	LOOKUP_REJECTED = 2,
};

/* Gives the id its port space's qkey, whatever it had. */
int lookup_reset_qkey(struct cm_id *id);

int lookup_accept(struct cm_id *id, const struct ucma_abi_conn_param *param);
int lookup_reject(struct cm_id *id, const void *data, size_t size);

/* A refusal arrives. `data` is NULL, or has LOOKUP_REPLY_DATA_SIZE bytes. */
void lookup_take_refusal(struct cm_id *id, enum lookup_status status, const void *data,
			 const char *cause);

/* Tells the peer whatever is due when an id goes away. */
void lookup_abandon(struct cm_id *id);

#endif
