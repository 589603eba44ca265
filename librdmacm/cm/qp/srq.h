/* SPDX-License-Identifier: BSD-2-Clause */
/* The id's shared receive queue. */
#ifndef SRQ_H
#define SRQ_H

#include "id.h"

/* Takes the id's lock. */
int srq_destroy(struct id *id);

#endif
