/* SPDX-License-Identifier: BSD-2-Clause */
/* The id's shared receive queue. */
#ifndef CM_QP_SRQ_H
#define CM_QP_SRQ_H

#include "cm/id/id.h"

/* Takes the id's lock. */
int srq_destroy(struct id *id);

#endif
