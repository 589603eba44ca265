/* SPDX-License-Identifier: BSD-2-Clause */
/* The control language, in which --device, --fault and --control instruct the daemon. */
#ifndef SIM_DAEMON_CONTROL_H
#define SIM_DAEMON_CONTROL_H

#include "sim/daemon/daemon.h"

/* script.c */

enum {
	SIM_MAX_WORD = 63,
};

struct script {
	const char *rest;
	char word[SIM_MAX_WORD + 1]; /* the word parsed last */
	bool is_dry_run;
	struct sim_topology *topology;
	unsigned int host;  /* the caller's, or the one whose devices are being declared */
	size_t fault_count; /* pending faults, counting those of a dry run */
	int output;
	char *error; /* SIM_ERROR_SIZE bytes */
};

/* Whether the command has no more words. */
bool script_at_end(const struct script *script);

/* Moves on to the next command, if there is one. */
bool script_next_command(struct script *script);

/* Consumes the next word only if it equals `word`. */
bool script_accept(struct script *script, const char *word);

/* Consumes the next word into `script->word`. `what` names it in the error if it is missing. */
int script_take(struct script *script, const char *what);

/* Parses decimal, or hexadecimal after 0x. False if the word is invalid or out of range. */
bool word_to_number(const char *word, uint32_t least, uint32_t most, uint32_t *number);
int script_take_number(struct script *script, const char *what, uint32_t least, uint32_t most,
		       uint32_t *number);

/* Both store an error message and return -EINVAL. script_expected() quotes the next word. */
__attribute__((format(printf, 2, 3))) int script_fail(struct script *script, const char *format,
						      ...);
int script_expected(struct script *script, const char *what);

/* Call these around a change to a device. A dry run notifies no observer. */
void script_begin_change(const struct script *script);
void script_end_change(const struct script *script, const struct change *change);

/* ports.c */

/* A writable port. `number` counts the ports of all devices in order of declaration, from 1. */
struct port_slot {
	struct sim_device *device;
	struct sim_port *port;
	uint32_t number;
	uint32_t on_host; /* likewise, but counts only the ports of its host */
};

static inline struct sim_port_ref slot_port_ref(struct port_slot slot)
{
	return (struct sim_port_ref){ slot.device, slot.port };
}

/* Iterates over all ports, including those of removed devices. Start with a zeroed slot. */
bool slot_next(struct sim_topology *topology, struct port_slot *slot);

/* Looks for DEVICE on the script's host, or for HOST/DEVICE. NULL if there is none. */
struct sim_device *ports_find_device(const struct script *script, const char *name);

/* Parses N, [HOST/]DEVICE or [HOST/]DEVICE:N. */
int ports_take(struct script *script, struct port_slot *slot);

int ports_command_port(struct script *script);
int ports_command_lid(struct script *script);

/* addresses.c */

/* Parses "host", "loopback" or IP[/LENGTH] [interface NAME] [pkey PKEY], and adds it. */
int addresses_take(struct script *script, struct port_slot slot);

/* Adds the loopback addresses by which the library selects this port. They need no network. */
int addresses_add_loopback(struct script *script, struct port_slot slot);

/* Adds the addresses that a port has with --hosts. */
int addresses_add_for_host(struct script *script, struct port_slot slot);

int addresses_command(struct script *script);

/* Returns `text`. */
const char *addresses_text(const union sockaddr_any *ip, char text[INET6_ADDRSTRLEN]);

/* devices.c */

/*
 * The library never asks ibacm about a loopback address, so the InfiniBand port also has the
 * link-local address that IPoIB derives from its GUID. That one comes first, so that ::1 is chosen
 * over it.
 */
#define SIM_DEFAULT_DEVICES \
	"ib address fe80::202:0:1:1 address loopback; roce address host address loopback"
#define SIM_DEFAULT_HOST_DEVICES "ib; roce"

/* Parses ib|roce [name NAME] [address ADDRESS]... [port [address ADDRESS]...] */
int devices_declare(struct script *script);

int devices_command(struct script *script);

/* hosts/hosts.c */

int hosts_command_crash(struct script *script);
int hosts_command_start(struct script *script);

/* status.c */

int status_command(struct script *script);

/* Both run all of `text` or none of it. An empty `text` declares the default devices. */
int control_declare(const char *text, char error[SIM_ERROR_SIZE]);
int control_run(const char *text, unsigned int host, int output, char error[SIM_ERROR_SIZE]);

int control_answer(struct call *call);

#endif
