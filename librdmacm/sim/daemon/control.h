/* SPDX-License-Identifier: BSD-2-Clause */
/* The control language: what options and `rdma-sim --control` ask of the fabric. */
#ifndef SIM_DAEMON_CONTROL_H
#define SIM_DAEMON_CONTROL_H

#include "sim/daemon/daemon.h"

/* script.c */

enum {
	SIM_MAX_WORD = 63,
	SIM_ERROR_SIZE = 256,
};

struct script {
	const char *rest;
	char word[SIM_MAX_WORD + 1]; /* the last one taken */
	bool is_dry_run;
	struct sim_topology *topology;
	size_t fault_count; /* as it would be */
	int output;
	char *error; /* SIM_ERROR_SIZE bytes */
};

/* Whether the command has no more words. */
bool script_at_end(const struct script *script);

/* Moves on to the next command, if there is one. */
bool script_next_command(struct script *script);

/* Takes the next word only if it is this one. */
bool script_accept(struct script *script, const char *word);

/* Takes the next word. `what` describes it, in case it is missing. */
int script_take(struct script *script, const char *what);

/* Decimal, or hexadecimal after 0x. */
bool word_to_number(const char *word, uint32_t least, uint32_t most, uint32_t *number);
int script_take_number(struct script *script, const char *what, uint32_t least, uint32_t most,
		       uint32_t *number);

/* Both note the error, and return -EINVAL. The second quotes the next word. */
__attribute__((format(printf, 2, 3))) int script_fail(struct script *script, const char *format,
						      ...);
int script_expected(struct script *script, const char *what);

/* Put these around a write to a device. Nobody is told of a rehearsal. */
void script_begin_change(const struct script *script);
void script_end_change(const struct script *script, const struct change *change);

/* ports.c */

/* A port that may be written. Its number counts all ports as they were declared, from 1. */
struct port_slot {
	struct sim_device *device;
	struct sim_port *port;
	uint32_t number;
};

static inline struct sim_port_ref slot_port_ref(struct port_slot slot)
{
	return (struct sim_port_ref){ slot.device, slot.port };
}

/* Includes the ports of removed devices. Start with an empty slot. */
bool slot_next(struct sim_topology *topology, struct port_slot *slot);

/* NULL if there is none of that name. */
struct sim_device *ports_find_device(struct sim_topology *topology, const char *name);

/* Takes N, DEVICE or DEVICE:N. */
int ports_take(struct script *script, struct port_slot *slot);

int ports_command_port(struct script *script);
int ports_command_lid(struct script *script);

/* addresses.c */

/* Takes "host", "loopback" or IP[/LENGTH] [interface NAME] [pkey PKEY], and gives it to the port.
 */
int addresses_take(struct script *script, struct port_slot slot);

/* Those by which the library chooses this port. They need no network. */
int addresses_add_loopback(struct script *script, struct port_slot slot);

int addresses_command(struct script *script);

/* Returns `text`. */
const char *addresses_text(const union sockaddr_any *ip, char text[INET6_ADDRSTRLEN]);

/* devices.c */

/*
 * The library asks ibacm about no loopback address, so the InfiniBand port also has the link-local
 * one that IPoIB makes of its GUID. It comes first, so that ::1 is chosen over it.
 */
#define SIM_DEFAULT_DEVICES \
	"ib address fe80::202:0:1:1 address loopback; roce address host address loopback"

/* Takes ib|roce [name NAME] [address ADDRESS]... [port [address ADDRESS]...] */
int devices_declare(struct script *script);

int devices_command(struct script *script);

/* status.c */

int status_command(struct script *script);

/* Both do all that the text says, or else nothing. No text declares the default devices. */
int control_declare(const char *text, char error[SIM_ERROR_SIZE]);
int control_run(const char *text, int output, char error[SIM_ERROR_SIZE]);

int control_answer(struct call *call);

#endif
