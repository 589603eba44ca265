/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The environment's settings, read at each use. A bad value is traced, and the default is used.
 * Durations are returned in nanoseconds, unless the function's name says otherwise.
 */
#ifndef COMMON_SETTINGS_H
#define COMMON_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Reads a settings file whole, as a string. Returns 0, -ENOENT if there is none,
 * -EFBIG if it does not fit, -EILSEQ if it has a NUL as UTF-16 does, or another negative errno.
 */
int settings_read_file(const char *directory, const char *name, char *text, size_t size);

/* As settings_read_file(), for one number up to `most`. Any other text gives -EINVAL. */
int settings_read_number(const char *directory, const char *name, uint32_t most, uint32_t *number);

/* RDMACM_ACM_TIMEOUT_MS: the longest wait for ibacm, in all. 0 turns ibacm off. */
int64_t settings_acm_timeout(void);

/* RDMACM_PATH_CACHE_MS: for how long a path is used again. 0 means never. */
int64_t settings_path_cache_ttl(void);

/* RDMACM_ACM_DIR: where ibacm.port and ibacm.sock are. */
const char *settings_acm_dir(void);

/* RDMACM_RSOCKET_DIR: where the files with the defaults of rsockets are. */
const char *settings_rsocket_dir(void);

/* RDMACM_PRELOAD_FALLBACK: whether connections may use TCP. */
bool settings_preload_falls_back(void);

enum listen_mode {
	LISTEN_TCP,
	LISTEN_RDMA,
	LISTEN_BOTH,
};

/* RDMACM_PRELOAD_LISTEN: the transports by which a listener accepts. */
enum listen_mode settings_preload_listen(void);

/* RDMACM_PRELOAD_AFTER_BYTES: the traffic after which a connection moves to RDMA. */
int settings_preload_after_bytes(void);

/* RDMACM_PRELOAD_CONNECT_MS: how long RDMA is tried after TCP has refused. 0 means no limit. */
int settings_preload_connect_ms(void);

enum {
	MOST_PRELOAD_ROUTERS = 15
};

/* RDMACM_PRELOAD_ROUTERS: how many routers may lie between a server and a client that moves. */
int settings_preload_routers(void);

/* RDMACM_LOOPBACK_PROT: whether a port's path to itself is built from the port's own data. */
bool settings_local_paths(void);

/* RDMACM_LOOPBACK_ADDR: whether loopback addresses stand for ports. */
bool settings_map_loopback(void);

/* RDMACM_TIMEOUT_MS: the time limit of operations on ids that set none. 0 means none. */
int64_t settings_timeout(void);

#endif
