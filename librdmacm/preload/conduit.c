// SPDX-License-Identifier: BSD-2-Clause
#include "preload/conduit.h"

#include <assert.h>
#include <rdma/rsocket.h>
#include <stdlib.h>

#include "preload/exec.h"
#include "preload/handover.h"
#include "preload/member.h"
#include "preload/policy.h"
#include "preload/real.h"
#include "sockaddr.h"
#include "util/fork.h"
#include "util/macros.h"

static_assert(offsetof(struct conduit, object) == 0, "conduit_get() is a cast");

enum {
	MAX_OPTION_SIZE = 2048
};

static atomic_bool rdma_was_used;

static void forget_descriptor(struct object *object, int fd)
{
	struct conduit *conduit = container_of(object, struct conduit, object);

	lock_acquire(&conduit->lock);
	members_forget(conduit, fd);
	lock_release(&conduit->lock);
}

static void free_conduit(struct object *object)
{
	struct conduit *conduit = container_of(object, struct conduit, object);

	handover_stop(conduit);
	if (conduit->rsocket >= 0)
		rclose(conduit->rsocket);
	handover_free(conduit);
	members_forget(conduit, -1);
	while (conduit->options) {
		struct recorded_option *option = conduit->options;

		conduit->options = option->next;
		free(option);
	}
	free(conduit);
}

const struct object_type conduit_type = { .forget = forget_descriptor, .free = free_conduit };

struct conduit *conduit_create(int family, int type, enum conduit_state state)
{
	struct conduit *conduit = malloc(sizeof(*conduit));

	handover_prepare();
	if (conduit)
		*conduit = (struct conduit){ .object = { 1, &conduit_type },
					     .family = family,
					     .type = type,
					     .state = state,
					     .rsocket = -1,
					     .lock = LOCK_INITIALIZER,
					     .generation = fork_generation() };
	return conduit;
}

void for_each_conduit(void (*visit)(struct conduit *conduit, int fd))
{
	for (int fd = 0; fd < object_map.end; fd++) {
		struct conduit *conduit = conduit_get(fd);

		if (conduit) {
			visit(conduit, fd);
			conduit_put(conduit);
		}
	}
}

bool conduits_have_used_rdma(void)
{
	return rdma_was_used;
}

bool conduit_hides(int fd)
{
	bool hidden = false;

	for (int owner = 0; owner < object_map.end && !hidden; owner++) {
		struct conduit *conduit = conduit_get(owner);

		if (conduit) {
			hidden = conduit->rsocket == fd || handover_uses(conduit, fd);
			conduit_put(conduit);
		}
	}
	return hidden;
}

void conduit_trace(int fd, const char *transport, const char *reason, int ret)
{
	trace(ret ? TRACE_ERROR : TRACE_INFO, NULL, "preload: fd %d uses %s: %s%s%s", fd, transport,
	      reason, ret ? ": " : "", ret ? trace_result(ret) : "");
}

int conduit_record(struct conduit *conduit, int level, int name, const void *value, socklen_t size)
{
	struct recorded_option **place = &conduit->options;
	struct recorded_option *option;

	if (!value || size > MAX_OPTION_SIZE)
		return -EINVAL;
	option = malloc(sizeof(*option) + size);
	if (!option)
		return -ENOMEM;
	*option = (struct recorded_option){ .level = level, .name = name, .size = size };
	memcpy(option->value, value, size);
	while (*place && ((*place)->level != level || (*place)->name != name))
		place = &(*place)->next;
	if (*place)
		option->next = (*place)->next;
	free(*place);
	*place = option;
	return 0;
}

int conduit_open_rsocket(const struct conduit *conduit)
{
	const struct policy *policy = policy_get();
	const int fd = rsocket(conduit->family, conduit->type | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return last_error();
	rdma_was_used = true;
	for (int name = 0; name < (int)ARRAY_SIZE(policy->sizes); name++)
		if (policy->sizes[name])
			rsetsockopt(fd, SOL_RDMA, name, &policy->sizes[name], sizeof(uint32_t));
	for (const struct recorded_option *option = conduit->options; option; option = option->next)
		rsetsockopt(fd, option->level, option->name, option->value, option->size);
	return fd;
}

int conduit_copy_address(int fd, int rsocket)
{
	union sockaddr_any addr = sockaddr_load(NULL);
	socklen_t size = sizeof(addr);

	if (REAL(getsockname)(fd, &addr.sa, &size))
		return last_error();
	if (sockaddr_is_wildcard(&addr) && !sockaddr_port(&addr.sa))
		return 0;
	return rbind(rsocket, &addr.sa, size) ? last_error() : 0;
}

void conduit_copy_flags(int fd, int rsocket)
{
	rfcntl(rsocket, F_SETFL, REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK);
}

void conduit_enter(struct conduit *conduit, enum conduit_state state)
{
	conduit->state = state;
	members_move(conduit);
}

void conduit_use_rdma(struct conduit *conduit, int fd, const char *reason)
{
	exec_mark(fd);
	conduit_enter(conduit, ON_RDMA);
	conduit_trace(fd, "RDMA", reason, 0);
}
