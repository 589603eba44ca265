// SPDX-License-Identifier: BSD-2-Clause
#include "settings.h"

#include <stdlib.h>

#include "util/text.h"
#include "util/trace.h"

enum {
	ACM_DEFAULT_MS = 5000,
	ACM_LONGEST_MS = 3600 * 1000,
};

/* An empty value counts as unset. */
static const char *get(const char *name)
{
	const char *value = secure_getenv(name);

	return value && !text_is_word(value, "") ? value : NULL;
}

static bool is_on(const char *name, const char *on, const char *off)
{
	const char *value = get(name);

	if (value && text_is_word(value, off))
		return false;
	if (value && !text_is_word(value, on))
		trace_error(NULL, "%s is neither %s nor %s, so %s is used", name, on, off, on);
	return true;
}

int settings_acm_timeout_ms(void)
{
	const char *value = get("RDMACM_ACM_TIMEOUT_MS");
	uint32_t ms = ACM_DEFAULT_MS;

	if (value && !text_to_number(value, ACM_LONGEST_MS, &ms))
		trace_error(NULL,
			    "RDMACM_ACM_TIMEOUT_MS is not a number from 0 to %d, so %d is used",
			    ACM_LONGEST_MS, ACM_DEFAULT_MS);
	return (int)ms;
}

const char *settings_acm_dir(void)
{
	const char *value = get("RDMACM_ACM_DIR");

	return value ? value : "/run";
}

bool settings_local_paths(void)
{
	return is_on("RDMACM_LOOPBACK_PROT", "local", "none");
}

bool settings_map_loopback(void)
{
	return is_on("RDMACM_LOOPBACK_ADDR", "port", "kernel");
}
