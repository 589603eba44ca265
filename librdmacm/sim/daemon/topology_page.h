/* SPDX-License-Identifier: BSD-2-Clause */
/* The writing end of the board, and who is told when the topology changes. */
#ifndef SIM_DAEMON_BOARD_H
#define SIM_DAEMON_BOARD_H

#include "sim/common/protocol.h"

enum change_kind {
	CHANGE_DEVICE_ADDED,
	CHANGE_DEVICE_REMOVED,
	CHANGE_PORT_UP,
	CHANGE_PORT_DOWN,
	CHANGE_LID,
	CHANGE_ADDRESS_ADDED,
	CHANGE_ADDRESS_REMOVED,
};

/* Told when the board already shows it. */
struct change {
	enum change_kind kind;
	struct sim_place place;		   /* for a device, its first port */
	const struct sim_address *address; /* for an address */
};

struct observer {
	void (*changed)(const struct change *change);
	struct observer *next;
};

extern struct sim_board *board;

int board_init(uint64_t seed);

/* A new descriptor, through which the board cannot be written. */
int board_open(void);

void board_observe(struct observer *observer);

/* Put these around every write to the topology. With NULL for the change nobody is told. */
void board_begin_change(void);
void board_end_change(const struct change *change);

#endif
