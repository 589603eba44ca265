/* SPDX-License-Identifier: BSD-2-Clause */
/* The receiving side of a QP. */
#ifndef SIM_VERBS_RESPONDER_H
#define SIM_VERBS_RESPONDER_H

#include "sim/verbs/link.h"

enum service {
	SERVICE_DONE,
	SERVICE_BEGUN,	 /* a part of a read has been sent: offer the packet again */
	SERVICE_NO_ROOM, /* for a response */
	SERVICE_NONSENSE,
};

enum service responder_serve(struct link *link, const struct packet *packet, const void *payload);

#endif
