/* SPDX-License-Identifier: BSD-2-Clause */
/* The receiving end of a request: finding its listener, and making the new id. */
#ifndef SIM_DAEMON_CM_LISTENER_H
#define SIM_DAEMON_CM_LISTENER_H

#include "sim/daemon/cm/id.h"

enum admission {
	ADMITTED,
	NO_SERVICE,
	REFUSED,
	NO_ROOM, /* the request is ignored, and will come again */
};

/* The request has reached the sender's `remote`. `cause` is set for the middle two. */
enum admission listener_admit(struct cm_id *sender, const char **cause);

#endif
