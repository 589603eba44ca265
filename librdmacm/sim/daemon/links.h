/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's side of the links between hosts. Host N is named hostN, from host0. */
#ifndef SIM_DAEMON_LINKS_H
#define SIM_DAEMON_LINKS_H

#include "sim/daemon/control.h"

/* Call after topology_page_init(). */
int links_init(void);

/* Answers SIM_CALL_OPEN_QUEUES. */
int links_answer_queues(struct call *call);

/* Nothing reaches or leaves a crashed host. `heal` does not change that. */
void links_set_crashed(unsigned int host, bool has_crashed);

/* Why nothing passes between the two ports' hosts, or NULL. */
const char *links_obstacle(struct sim_port_ref from, struct sim_port_ref to);

/*
 * Sends one management datagram. Returns how long it takes, which is 0 on a perfect link, or NEVER
 * if it is lost. It overtakes neither an earlier one nor the data that QPs have sent.
 */
int64_t links_send_mad(struct sim_port_ref from, struct sim_port_ref to);

/* link_commands.c */

/* Parses hostN. */
int links_take_host(struct script *script, unsigned int *host);

/* Parses a time such as 20ms. */
int links_take_time(struct script *script, int64_t *time_ns);

int links_command_link(struct script *script);
int links_command_partition(struct script *script);
int links_command_heal(struct script *script);

/* Prints the faults of the links as control commands. */
void links_print(int fd);

/* For link_commands.c: forgets what is queued between two hosts. */
void links_clear_queues(unsigned int first, unsigned int second);

#endif
