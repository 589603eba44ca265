/* SPDX-License-Identifier: BSD-2-Clause */
/* How ids end, and how they change channels. */
#ifndef SIM_DAEMON_CM_LIFETIME_H
#define SIM_DAEMON_CM_LIFETIME_H

#include "sim/daemon/cm/id.h"

void lifetime_destroy(struct cm_id *id);
void lifetime_migrate(struct cm_id *id, struct cm_channel *channel);
void lifetime_close_channel(struct cm_channel *channel);

/* The device's ids are told, and from then on can only be destroyed. */
void lifetime_remove_device(const struct sim_device *device);

#endif
