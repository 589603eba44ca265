/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking the form of a command, and passing it to the part that carries it out. */
#ifndef SIM_DAEMON_CM_COMMAND_H
#define SIM_DAEMON_CM_COMMAND_H

#include "sim/common/cm_protocol.h"
#include "sim/daemon/cm/channel.h"

struct cm_command {
	const struct call *call;
	const struct sim_cm_request *request;
	struct sim_cm_reply *reply;
	struct cm_channel *channel;
};

int command_carry_out(const struct cm_command *command);

#endif
