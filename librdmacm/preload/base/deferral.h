/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps signal handlers out of the library's locks with no system call. If a signal comes while the
 * thread holds a lock, the trampoline records it and blocks the others. The handler runs when the
 * thread releases its last lock.
 */
#ifndef PRELOAD_BASE_DEFERRAL_H
#define PRELOAD_BASE_DEFERRAL_H

#include "preload/base/handlers.h"

extern THREAD_LOCAL volatile unsigned int deferral_depth;
extern THREAD_LOCAL volatile bool deferral_has_blocked_signals;

/* Set once the program has a handler without a trampoline. Signals are then really blocked. */
extern __attribute__((visibility("hidden"))) atomic_bool deferral_is_unsafe;

/* Looks for such a handler. */
void deferral_check_handlers(void);

/* As handler_run(), for the trampolines. */
void handler_run_or_defer(handler_function *handler, int flags, int number, siginfo_t *info,
			  void *context);

void deferral_block_signals(void);
void deferral_finish(void);

/* The calls nest. */
static inline void deferral_begin(void)
{
	deferral_depth++;
	atomic_signal_fence(memory_order_seq_cst);
	if (atomic_load_explicit(&deferral_is_unsafe, memory_order_relaxed))
		deferral_block_signals();
}

static inline void deferral_end(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (!--deferral_depth && deferral_has_blocked_signals)
		deferral_finish();
}

#endif
