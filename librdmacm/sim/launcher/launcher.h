/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the rdma-sim command. */
#ifndef SIM_LAUNCHER_LAUNCHER_H
#define SIM_LAUNCHER_LAUNCHER_H

#include <err.h>
#include <stdbool.h>
#include <sys/types.h>

#include "sim/common/protocol.h"

/* Few commands use these themselves. The last three are those of env(1) and timeout(1). */
enum {
	EXIT_NO_TRAFFIC = 123,
	EXIT_SIMULATOR = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define fail(...) errx(EXIT_SIMULATOR, __VA_ARGS__)

/* options.c */

struct options {
	const char *name;   /* NULL for a private fabric */
	unsigned int hosts; /* 0 without --hosts */
	unsigned int host;
	bool has_host;
	bool uses_shell; /* --rsh */
	uint64_t seed;
	bool has_seed;
	bool trace;
	bool requires_traffic;
	uint64_t required_bytes;
	const char *memlock; /* NULL to leave it to ulimit -l */
	const char *capture; /* a path, or NULL */
	bool is_control;     /* only send `commands`, and run nothing */
	/* In the control language; empty for none. */
	char devices[SIM_MAX_PAYLOAD];
	char commands[SIM_MAX_PAYLOAD];
	char *const *argv;
};

/* Exits after --help, --version or an error. The caller zeroes `options`. */
void options_parse(int argc, char **argv, struct options *options);

/* environment.c */

void environment_prepare(const struct options *options);
void environment_set_fabric(const char *fabric);

/* reference.c */

struct reference {
	int session;
	uint32_t session_number;
	uint32_t own_sessions; /* that this launcher has opened since, with the first */
	pid_t daemon_pid;      /* 0 if the daemon was already running */
};

/*
 * Starts or joins the fabric's daemon. `options` apply only if this call starts it. If the daemon
 * knows the fabric by another name, that replaces `fabric`.
 */
struct reference reference_take(char fabric[SIM_FABRIC_SIZE], const struct options *options);

/* Opens a session that does not keep the daemon alive. `name` is that of --name, or NULL. */
int connect_without_reference(const char *fabric, const char *name);

_Noreturn void fail_to_reach(int ret);

/* Whether any process has opened a session since the reference was taken. */
bool fabric_was_used(const char *fabric, struct reference reference);

/* If this was the last reference, waits for the daemon to exit. */
void reference_release(struct reference reference);

/* guest.c */

/* Returns a session through the socket file of the fabric with that --name, or -ENODEV. */
int guest_open_session(const char *name, struct sim_welcome *welcome);

/* Has the daemon listen in this network namespace, whose processes then belong to `host`. */
int guest_add_listeners(int session, const char *fabric, unsigned int host);

/* host.c */

/* The way to a command's host. A descriptor is -1 if that step is not needed. */
struct host_entry {
	unsigned int host;
	int network;
	int ipc;
	int page; /* the topology page, for the hosts' names */
};

#define NO_HOST_ENTRY ((struct host_entry){ .network = -1, .ipc = -1, .page = -1 })

/*
 * Finds the host of --host, or from outside host0, and joins the hosts' user namespace. Only the
 * command enters the host, so that a crash spares the launcher. Both functions exit on failure.
 */
struct host_entry host_prepare(const char *fabric, const struct options *options);
void host_enter(struct host_entry entry);

_Noreturn void host_refuse(unsigned int host, int ret);

/* control.c */

/* Runs the commands and prints their output. Exits if they fail. */
void control_send(int session, const char *commands);

struct traffic {
	uint64_t messages;
	uint64_t bytes;
};

/* What all ports of the fabric have received so far. Exits if the fabric has ended. */
struct traffic control_count_traffic(int session);

/* capture.c */

/* Hands the file to the daemon. Exits if that fails. */
void capture_start(int session, const char *path);

/* False, with a message, if the daemon could not write everything. */
bool capture_is_complete(int session, const char *path);

/* command.c */

/* Runs the command, and returns its wait status once all its descendants have ended. */
int command_run(char *const argv[], struct host_entry entry);

/* Replaces this process with the command. */
_Noreturn void command_exec(char *const argv[]);

/* Ends this process in the way that a wait status describes. */
_Noreturn void exit_like(int status);

#endif
