/* SPDX-License-Identifier: BSD-2-Clause */
/* The calling end of a session, for the launcher and for simulated processes alike. */
#ifndef SIM_COMMON_CALLER_H
#define SIM_COMMON_CALLER_H

#include "sim/common/protocol.h"

struct sim_exchange {
	const void *request;
	size_t request_size;
	const int *request_fd; /* NULL for none; it stays the caller's */
	void *reply;
	size_t reply_size; /* the room; becomes the length */
	int *reply_fd;	   /* NULL if none is wanted; gets -1 if none came */
};

/* The call's result; -ENODEV once the fabric has gone. */
int sim_call_on(int fd, enum sim_call call, struct sim_exchange *exchange);

/* Returns the session's descriptor. `board_fd` may be NULL. -EPROTO: another version's fabric. */
int sim_open_session(const char *fabric, struct sim_welcome *welcome, int *board_fd);

#endif
