/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager's messages as management datagrams, which only a capture needs. */
#ifndef SIM_DAEMON_CM_MAD_H
#define SIM_DAEMON_CM_MAD_H

#include "sim/daemon/cm/id.h"

/* The attribute IDs. */
enum mad_kind {
	MAD_REQ = 0x10,
	MAD_MRA,
	MAD_REJ,
	MAD_REP,
	MAD_RTU,
	MAD_DREQ,
	MAD_DREP,
	MAD_SIDR_REQ,
	MAD_SIDR_REP,
};

/*
 * Call when the id sends a message, even one that is lost, and before exchange_end(). `reason` is a
 * REJ's reason or a SIDR reply's status. `data` is NULL, or has the full size for that kind.
 */
void mad_capture(const struct cm_id *sender, enum mad_kind kind, unsigned int reason,
		 const void *data);

/* The same for an MRA, REJ, DREP or SIDR reply that the remote port sends without an id. */
void mad_capture_answer(const struct cm_id *receiver, enum mad_kind kind, unsigned int reason);

#endif
