/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef COMMON_COMP_CHANNEL_H
#define COMMON_COMP_CHANNEL_H

#include <infiniband/verbs.h>

#include "common/preload_hooks.h"

/* A completion channel that the program never sees. */
static inline struct ibv_comp_channel *comp_channel_create(struct ibv_context *verbs)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(verbs);

	if (channel)
		channel->fd = fd_hide(channel->fd);
	return channel;
}

#endif
