/* SPDX-License-Identifier: BSD-2-Clause */
/* Trace lines, off unless RDMACM_LOG or a callback asks for them. Never pass private data. */
#ifndef COMMON_TRACE_H
#define COMMON_TRACE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* The same numbers as enum rdma_log_level. */
enum trace_level {
	TRACE_OFF,
	TRACE_ERROR, /* failures and their causes */
	TRACE_INFO,  /* calls and events */
	TRACE_DEBUG, /* kernel commands and QP transitions */
};

/* Starts at the highest level, so that the first trace point goes on to read the environment. */
extern __attribute__((visibility("hidden"))) atomic_int trace_threshold;

static inline bool trace_enabled(enum trace_level level)
{
#ifdef WITHOUT_TRACE_POINTS /* the benchmark's baseline for what they cost */
	return level == TRACE_OFF;
#else
	return __builtin_expect(
		atomic_load_explicit(&trace_threshold, memory_order_relaxed) >= (int)level, 0);
#endif
}

/* `id` only labels the line, and may be NULL or already freed. Leaves errno as it was. */
__attribute__((format(printf, 3, 4), cold)) void trace_print(enum trace_level level, const void *id,
							     const char *format, ...);

/* Describes a negative errno, or 0. */
const char *trace_result(int ret);

#define trace(level, id, ...) (trace_enabled(level) ? trace_print(level, id, __VA_ARGS__) : (void)0)

#define trace_error(id, ...) trace(TRACE_ERROR, id, __VA_ARGS__)
#define trace_info(id, ...)  trace(TRACE_INFO, id, __VA_ARGS__)
#define trace_debug(id, ...) trace(TRACE_DEBUG, id, __VA_ARGS__)

/* Traces why a call is refused, and yields the negative errno to return. */
#define refuse(id, error, ...) (trace_error(id, __VA_ARGS__), -(error))

/* The trace's destination, for trace.c only: RDMACM_LOG_FILE, or else standard error. */

/* Opens the file early, before descriptors can run out. Returns 0 also if there is none to open. */
int trace_file_open(void);

/* Uses one write(), so that the lines of threads and processes stay apart. Raises no signal. */
void trace_file_write(const char *line, size_t size);

#endif
