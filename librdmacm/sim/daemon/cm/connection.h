/* SPDX-License-Identifier: BSD-2-Clause */
/* A connected id's life after its request: reply, confirmation, rejection and disconnection. */
#ifndef SIM_DAEMON_CM_CONNECTION_H
#define SIM_DAEMON_CM_CONNECTION_H

#include "sim/daemon/cm/id.h"

enum reject_reason {
	REJECT_TIMEOUT = 4,
	REJECT_NO_SERVICE = 8,
	REJECT_STALE = 10,
	REJECT_UNKNOWN_GID = 12,
	REJECT_BY_CONSUMER = 28,
	REJECT_VENDOR_OPTION = 35,
};

int connection_accept(struct cm_id *id, const struct ucma_abi_conn_param *param,
		      struct ucma_abi_ece ece);
int connection_confirm(struct cm_id *id);
int connection_reject(struct cm_id *id, enum reject_reason reason, const void *data, size_t size);
int connection_notify(struct cm_id *id, uint32_t event);
void connection_disconnect(struct cm_id *id);

/* A rejection arrives. `data` is NULL, or has REJECT_DATA_SIZE bytes. */
void connection_take_rejection(struct cm_id *id, enum reject_reason reason, const void *data,
			       const char *cause);

/* If the sender's QP is in another connection already, ends that one and rejects the sender. */
bool connection_refuse_stale(struct cm_id *sender);

/* Tells the peer whatever is due when an id goes away. */
void connection_abandon(struct cm_id *id);

/* As if each side had been disconnected by the other. */
void connection_cut(struct cm_id *id);

#endif
