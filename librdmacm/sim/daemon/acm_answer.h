/* SPDX-License-Identifier: BSD-2-Clause */
/* What the simulated ibacm says to a request. No I/O. */
#ifndef SIM_DAEMON_ACM_ANSWER_H
#define SIM_DAEMON_ACM_ANSWER_H

#include "common/acm_wire.h"
#include "sim/common/topology.h"

/* False if the `size` bytes are not one message, and so earn no reply. */
bool acm_answer(const struct sim_topology *topology, const struct acm_message *request, size_t size,
		struct acm_message *reply);

/* Only a resolution has its length in the host's byte order. */
uint16_t acm_length(const struct acm_header *header);

#endif
