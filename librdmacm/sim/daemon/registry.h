/* SPDX-License-Identifier: BSD-2-Clause */
/* Who has which QP numbers, which QPs are in which groups, and who hears of device events. */
#ifndef SIM_DAEMON_DIRECTORY_H
#define SIM_DAEMON_DIRECTORY_H

#include "sim/daemon/call.h"

/* The calls of verbs_protocol.h. */
int directory_answer(enum sim_call number, struct call *call);

void directory_end_session(uint32_t session);

void directory_renumber(uint32_t former, uint32_t session);

#endif
