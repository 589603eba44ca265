// SPDX-License-Identifier: BSD-2-Clause
/*
 * The calls that change the process's credentials, after which the kernel refuses the channels that
 * were opened before. So listeners are closed first, and opened again as the new user.
 */
#include <rdma/rsocket.h>

#include "preload/listener.h"
#include "preload/member.h"
#include "preload/real.h"
#include "util/fork.h"

static void suspend(struct conduit *conduit, int fd)
{
	(void)fd;
	lock_acquire(&conduit->lock);
	if (conduit->state == LISTENING && conduit->generation == fork_generation() &&
	    conduit->rsocket >= 0) {
		const int rsocket = atomic_exchange(&conduit->rsocket, -1);

		conduit->suspended = true;
		members_move(conduit);
		rclose(rsocket);
	}
	lock_release(&conduit->lock);
}

/* At once, since a server may go on to forbid itself new threads. */
static void resume(struct conduit *conduit, int fd)
{
	lock_acquire(&conduit->lock);
	if (conduit->suspended) {
		const bool in_use = conduit->in_use;

		conduit->suspended = false;
		listener_claim(conduit, fd);
		conduit->in_use = in_use;
		members_move(conduit);
	}
	lock_release(&conduit->lock);
}

static void visit_own(void (*visit)(struct conduit *conduit, int fd))
{
	const int error = errno;

	if (object_map.end && !objects_are_borrowed())
		for_each_conduit(visit);
	errno = error;
}

#define WRAP(name, parameters, ...)               \
	API int name parameters                   \
	{                                         \
		int result;                       \
                                                  \
		visit_own(suspend);               \
		result = REAL(name)(__VA_ARGS__); \
		visit_own(resume);                \
		return result;                    \
	}

WRAP(setuid, (uid_t uid), uid)
WRAP(setgid, (gid_t gid), gid)
WRAP(seteuid, (uid_t uid), uid)
WRAP(setegid, (gid_t gid), gid)
WRAP(setreuid, (uid_t ruid, uid_t euid), ruid, euid)
WRAP(setregid, (gid_t rgid, gid_t egid), rgid, egid)
WRAP(setresuid, (uid_t ruid, uid_t euid, uid_t suid), ruid, euid, suid)
WRAP(setresgid, (gid_t rgid, gid_t egid, gid_t sgid), rgid, egid, sgid)
WRAP(setgroups, (size_t n, const gid_t *groups), n, groups)
WRAP(initgroups, (const char *user, gid_t group), user, group)
