/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_SUITES_H
#define PRELOAD_SUITES_H

#include "runner.h"

/* The kernel's TCP connections, which move to RDMA. */
extern const struct test_suite moves_suite, transfers_suite, waits_suite, epoll_suite,
	signals_suite, descriptors_suite, ordinary_suite, numbers_suite, kernel_paths_suite,
	endings_suite, limits_suite, forks_suite, exec_suite, servers_suite, rsocket_peers_suite,
	strangers_suite, bypass_suite;

/* RDMACM_PRELOAD_FALLBACK=none. */
extern const struct test_suite direct_basics_suite, direct_transfers_suite, direct_waits_suite,
	direct_epoll_suite, direct_signals_suite, deferral_suite, direct_deferral_suite,
	direct_descriptors_suite, direct_ordinary_suite, direct_numbers_suite,
	direct_kernel_paths_suite, direct_endings_suite, direct_processes_suite, settings_suite;

/* Handlers that have interrupted malloc(). */
extern const struct test_suite allocator_suite, allocator_io_suite, direct_allocator_suite;

#endif
