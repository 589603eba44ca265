// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/policy.h"

#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/lock.h"
#include "common/text.h"
#include "common/trace.h"

enum {
	MAX_FILE_SIZE = 64 * 1024,
	TOO_LITTLE_LOCKED = 64 * 1024,
	/* With this limit or less, libibverbs prints a warning for any user but root. */
	WARNED_LOCKED = 32 * 1024,
};

static struct policy policy;

static uint32_t get_number(const char *name)
{
	const char *value = secure_getenv(name);
	uint32_t number = 0;

	if (value && !text_is_word(value, "") && !text_to_number(value, INT_MAX, &number))
		trace_error(NULL, "%s is not a number, and counts as 0", name);
	return number;
}

/* An unreadable file may have been meant to exclude programs, so it excludes all of them. */
static struct rules read_rules(void)
{
	static char text[MAX_FILE_SIZE + 2];
	const char *directory = settings_rsocket_dir();
	const int ret = settings_read_file(directory, "preload_config", text, sizeof(text));

	if (ret == -ENOENT || ret == -ENOTDIR)
		return (struct rules){ 0 };
	if (!ret)
		return rules_parse(text, program_invocation_short_name, directory);
	trace_error(NULL, "no socket uses RDMA, because of %s/preload_config: %s", directory,
		    ret == -EFBIG || ret == -EILSEQ ? "it must be ASCII or UTF-8, up to 64 KiB"
						    : trace_result(ret));
	return (struct rules){ .any = true };
}

static void read_policy(void)
{
	policy = (struct policy){
		.rules = read_rules(),
		.falls_back = settings_preload_falls_back(),
		.listen = settings_preload_listen(),
		.after_bytes = (uint32_t)settings_preload_after_bytes(),
		.connect_ms = settings_preload_connect_ms(),
		.routers = settings_preload_routers(),
		.sizes = { [RDMA_SQSIZE] = get_number("RS_SQ_SIZE"),
			   [RDMA_RQSIZE] = get_number("RS_RQ_SIZE"),
			   [RDMA_INLINE] = get_number("RS_INLINE") },
	};
}

/* Signal handlers may call the wrappers, and so take any of this library's locks. */
__attribute__((constructor)) static void hold_signals_under_locks(void)
{
	locks_hold_signals = true;
}

const struct policy *policy_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static atomic_bool known;

	if (!known) {
		signals_hold();
		pthread_once(&once, read_policy);
		signals_release();
		known = true;
	}
	return &policy;
}

static bool has_ipc_lock(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) && sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

bool can_lock_memory(void)
{
	struct rlimit limit;

	return !geteuid() || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	       limit.rlim_cur > TOO_LITTLE_LOCKED ||
	       (limit.rlim_cur > WARNED_LOCKED && has_ipc_lock());
}

void trace_transport(int fd, const char *transport, const char *reason, int ret)
{
	trace(ret ? TRACE_ERROR : TRACE_INFO, NULL, "preload: fd %d uses %s: %s%s%s", fd, transport,
	      reason, ret ? ": " : "", ret ? trace_result(ret) : "");
}
