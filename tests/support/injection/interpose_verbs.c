// SPDX-License-Identifier: BSD-2-Clause
/* Catches the calls to libibverbs. */
#include <errno.h>

#include "interposer.h"

struct verbs injected_verbs;
struct verbs real_verbs;

static struct verbs provider;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations */
#define WRAP_CREATING(function, result, name, parameters, arguments)        \
	result function parameters                                          \
	{                                                                   \
		const int error = planned_error(VERB_##name);               \
		result made = error ? NULL : injected_verbs.name arguments; \
                                                                            \
		log_call(VERB_##name, made);                                \
		if (error)                                                  \
			errno = error;                                      \
		return made;                                                \
	}

#define WRAP_STATUS(function, result, name, parameters, arguments) \
	result function parameters                                 \
	{                                                          \
		int error = planned_error(VERB_##name);            \
                                                                   \
		if (!error)                                        \
			error = injected_verbs.name arguments;     \
		log_call(VERB_##name, !error);                     \
		return error;                                      \
	}

#define PLAIN_VERB(result, name, parameters, arguments) \
	result ibv_##name parameters                    \
	{                                               \
		return injected_verbs.name arguments;   \
	}

#define PROVIDER_OP(result, name, parameters, arguments) \
	static result provider_##name parameters         \
	{                                                \
		return provider.name arguments;          \
	}

#define CREATING_VERB(result, name, ...) WRAP_CREATING(ibv_##name, result, name, __VA_ARGS__)
#define STATUS_VERB(result, name, ...)	 WRAP_STATUS(ibv_##name, result, name, __VA_ARGS__)
#define CREATING_OP(result, name, ...)	 static WRAP_CREATING(op_##name, result, name, __VA_ARGS__)
#define STATUS_OP(result, name, ...)	 static WRAP_STATUS(op_##name, result, name, __VA_ARGS__)

#define FIND_VERB(result, name, ...) real_verbs.name = next_symbol("ibv_" #name);
#define FIND_OP(result, name, ...)   real_verbs.name = provider_##name;
#define DIVERT_OP(result, name, ...) \
	provider.name = ops->name;   \
	ops->name = op_##name;
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
CREATING_VERBS(CREATING_VERB)
STATUS_VERBS(STATUS_VERB)
PLAIN_VERBS(PLAIN_VERB)
CREATING_OPS(CREATING_OP)
STATUS_OPS(STATUS_OP)
CREATING_OPS(PROVIDER_OP)
STATUS_OPS(PROVIDER_OP)

void ibv_free_device_list(struct ibv_device **list)
/* clang-format on */
{
	injected_verbs.free_device_list(list);
}

static struct ibv_context *open_and_divert(struct ibv_device *device)
{
	struct ibv_context *context = provider.open_device(device);
	struct verbs_context *ops = context ? verbs_get_ctx(context) : NULL;

	if (ops) {
		CREATING_OPS(DIVERT_OP)
		STATUS_OPS(DIVERT_OP)
	}
	return context;
}

void reset_verbs(void)
{
	injected_verbs = real_verbs;
}

__attribute__((constructor)) static void find_verbs(void)
{
	CREATING_VERBS(FIND_VERB)
	STATUS_VERBS(FIND_VERB)
	PLAIN_VERBS(FIND_VERB)
	CREATING_OPS(FIND_OP)
	STATUS_OPS(FIND_OP)
	real_verbs.free_device_list = next_symbol("ibv_free_device_list");
	provider.open_device = real_verbs.open_device;
	real_verbs.open_device = open_and_divert;
	reset_verbs();
}
