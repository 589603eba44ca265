/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Stands between the library and the kernel or libibverbs, to log calls and to alter single
 * answers. Whatever a test leaves alone reaches the real thing. A program gets this by naming
 * injection_dep, which defines write() and the verbs in the executable.
 *
 * The log and the planned failure are thread-safe. Set hooks and verbs while no call is under way.
 */
#ifndef TEST_INJECTION_H
#define TEST_INJECTION_H

#include <rdma/rdma_cma_abi.h>
#include <stdbool.h>
#include <sys/types.h>

#include "verbs_list.h"

#define VERB_NUMBER(result, name, parameters, arguments) VERB_##name,

/*
 * A call is a UCMA_CMD_* or a VERB_*, such as VERB_modify_qp. The ANY_* stand for whole groups.
 * The log and the planned failure take QUERY_ROUTE for a QUERY; hooks tell them apart.
 */
enum {
	COMMAND_LIMIT = 32,
	ANY_COMMAND = COMMAND_LIMIT,
	ANY_VERB,
	LOGGED_VERBS(VERB_NUMBER) CALL_LIMIT
};

/* Empties the log, and removes the planned failure, the hooks and the replaced verbs. */
void inject_reset(void);

/* The nth such call from now, counting from 1, is not made and fails. Replaces any earlier plan. */
void inject_failure(int call, unsigned int nth, int error);
bool failure_is_pending(void);

/* These read the log. Positions count from 1, and 0 means that there was no such call. */
unsigned int count_calls(int call);
unsigned int count_successes(int call);
unsigned int last_position(int call);

struct command {
	int fd;
	const void *request; /* the struct ucma_abi_* that the library wrote */
	size_t size;
	void *response; /* NULL if the command has none */
	ssize_t result; /* the bytes written, or a negative errno */
};

/*
 * A hook that runs before the command answers in the kernel's place by setting a result other
 * than 0. One that runs afterwards sees only successes. NULL removes a hook.
 */
typedef void command_hook(struct command *command);
void inject_before(int command, command_hook *hook);
void inject_after(int command, command_hook *hook);

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define VERB_POINTER(result, name, parameters, arguments) result(*name) parameters;

struct verbs {
	LOGGED_VERBS(VERB_POINTER)
	PLAIN_VERBS(VERB_POINTER)
	void (*free_device_list)(struct ibv_device **list);
};

/* Calls go to injected_verbs, where a test may put functions of its own. */
extern struct verbs injected_verbs;
/*
 * The real functions. The inline verbs among them are those of the device that was opened last, so
 * a test can use one provider at a time.
 */
extern struct verbs real_verbs;

#endif
