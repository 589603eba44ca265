// SPDX-License-Identifier: BSD-2-Clause
#include "common/settings.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/text.h"
#include "common/trace.h"

enum {
	MAX_NUMBER_FILE = 255,
	ACM_DEFAULT_MS = 5000,
	ACM_LONGEST_MS = 3600 * 1000,
	PATH_CACHE_DEFAULT_MS = 2000,
	PATH_CACHE_LONGEST_MS = 3600 * 1000,
	PRELOAD_CONNECT_MS = 500,
	PRELOAD_AFTER_BYTES = 1024 * 1024,
};

int settings_read_file(const char *directory, const char *name, char *text, size_t size)
{
	char path[PATH_MAX];
	int length;

	if ((size_t)snprintf(path, sizeof(path), "%s/%s", directory, name) >= sizeof(path))
		return -ENAMETOOLONG;
	length = file_read_text(path, text, size);
	if (length < 0)
		return length;
	if ((size_t)length == size - 1)
		return -EFBIG;
	return strlen(text) == (size_t)length ? 0 : -EILSEQ;
}

int settings_read_number(const char *directory, const char *name, uint32_t most, uint32_t *number)
{
	char text[MAX_NUMBER_FILE + 2];
	const int ret = settings_read_file(directory, name, text, sizeof(text));

	if (ret == -EFBIG || ret == -EILSEQ)
		return -EINVAL;
	return ret || text_to_number(text, most, number) ? ret : -EINVAL;
}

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

static int get_number(const char *name, uint32_t fallback, uint32_t most)
{
	const char *value = get(name);
	uint32_t number = fallback;

	if (value && !text_to_number(value, most, &number))
		trace_error(NULL, "%s is not a number from 0 to %u, so %u is used", name, most,
			    fallback);
	return (int)number;
}

int64_t settings_timeout(void)
{
	return get_number("RDMACM_TIMEOUT_MS", 0, INT_MAX) * NS_PER_MS;
}

int64_t settings_acm_timeout(void)
{
	return get_number("RDMACM_ACM_TIMEOUT_MS", ACM_DEFAULT_MS, ACM_LONGEST_MS) * NS_PER_MS;
}

int64_t settings_path_cache_ttl(void)
{
	return get_number("RDMACM_PATH_CACHE_MS", PATH_CACHE_DEFAULT_MS, PATH_CACHE_LONGEST_MS) *
	       NS_PER_MS;
}

const char *settings_acm_dir(void)
{
	const char *value = get("RDMACM_ACM_DIR");

	return value ? value : "/run";
}

const char *settings_rsocket_dir(void)
{
	const char *value = get("RDMACM_RSOCKET_DIR");

	return value ? value : "/etc/rdma/rsocket";
}

bool settings_preload_falls_back(void)
{
	return is_on("RDMACM_PRELOAD_FALLBACK", "tcp", "none");
}

enum listen_mode settings_preload_listen(void)
{
	static const char *const words[] = {
		[LISTEN_TCP] = "tcp", [LISTEN_RDMA] = "rdma", [LISTEN_BOTH] = "both"
	};
	const enum listen_mode fallback = settings_preload_falls_back() ? LISTEN_TCP : LISTEN_RDMA;
	const char *value = get("RDMACM_PRELOAD_LISTEN");

	if (!value)
		return fallback;
	for (enum listen_mode mode = LISTEN_TCP; mode <= LISTEN_BOTH; mode++)
		if (text_is_word(value, words[mode]))
			return mode;
	trace_error(NULL, "RDMACM_PRELOAD_LISTEN is not tcp, rdma or both, so %s is used",
		    words[fallback]);
	return fallback;
}

int settings_preload_after_bytes(void)
{
	return get_number("RDMACM_PRELOAD_AFTER_BYTES", PRELOAD_AFTER_BYTES, INT_MAX);
}

int settings_preload_connect_ms(void)
{
	return get_number("RDMACM_PRELOAD_CONNECT_MS", PRELOAD_CONNECT_MS, INT_MAX);
}

int settings_preload_routers(void)
{
	return get_number("RDMACM_PRELOAD_ROUTERS", 0, MOST_PRELOAD_ROUTERS);
}

bool settings_local_paths(void)
{
	return is_on("RDMACM_LOOPBACK_PROT", "local", "none");
}

bool settings_map_loopback(void)
{
	return is_on("RDMACM_LOOPBACK_ADDR", "port", "kernel");
}
