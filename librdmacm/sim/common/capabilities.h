/* SPDX-License-Identifier: BSD-2-Clause */
/* This thread's capabilities, without libcap. */
#ifndef SIM_COMMON_CAPABILITIES_H
#define SIM_COMMON_CAPABILITIES_H

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static inline bool capabilities_get(struct capabilities *own)
{
	*own = (struct capabilities){ .header.version = _LINUX_CAPABILITY_VERSION_3 };
	return !syscall(SYS_capget, &own->header, own->sets);
}

/* One held in a user namespace counts too. */
static inline bool is_capable(unsigned int capability)
{
	struct capabilities own;

	return capabilities_get(&own) &&
	       (own.sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

#endif
