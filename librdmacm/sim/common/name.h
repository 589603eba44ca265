/* SPDX-License-Identifier: BSD-2-Clause */
/* What a user may call a fabric, a device or an interface. */
#ifndef SIM_COMMON_NAME_H
#define SIM_COMMON_NAME_H

#include <stdbool.h>
#include <string.h>

#define SIM_NAME_RULE "letters, digits, '_', '-' and '.'"

static inline bool sim_name_is_valid(const char *name, size_t longest)
{
	const size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");

	return length && length <= longest && !name[length];
}

#endif
