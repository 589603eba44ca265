/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef RSOCKET_STREAM_OPS_H
#define RSOCKET_STREAM_OPS_H

#include "rsocket/core/socket.h"

extern const struct rsock_ops stream_ops;

#endif
