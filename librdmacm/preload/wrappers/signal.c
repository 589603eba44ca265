// SPDX-License-Identifier: BSD-2-Clause
/*
 * The calls that install signal handlers. The kernel gets a trampoline, with the program's flags
 * and mask, and the program is shown its own handler. See base/handlers.h.
 */
#include "common/lock.h"
#include "preload/base/deferral.h"
#include "preload/base/real.h"

/* sigset() and siginterrupt() are deprecated, but programs still call them. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

API sighandler_t bsd_signal(int sig, sighandler_t handler);

/*
 * A signal may come between a change here and the change in the kernel. Each kind of handler has
 * its own slot and trampoline, so that none is called without the siginfo_t that it expects.
 */
static struct slot {
	_Atomic sighandler_t plain;
	_Atomic sighandler_t with_info;
	atomic_int flags;
} slots[NSIG];

/* The two kinds share a union in struct sigaction, and the kernel calls both alike. */
union handler {
	sighandler_t plain;
	handler_function *with_info;
};

static void run_plain(int number, siginfo_t *info, void *context)
{
	const union handler handler = { slots[number].plain };

	handler_run_or_defer(handler.with_info, slots[number].flags, number, info, context);
}

static void run_with_info(int number, siginfo_t *info, void *context)
{
	const union handler handler = { slots[number].with_info };

	handler_run_or_defer(handler.with_info, slots[number].flags, number, info, context);
}

static sighandler_t trampoline(bool has_info)
{
	return (union handler){ .with_info = has_info ? run_with_info : run_plain }.plain;
}

static bool has_slot(int number)
{
	return number > 0 && number < NSIG;
}

/* A fault interrupts no call, and its handler may inspect the stack. */
static bool needs_trampoline(int number, sighandler_t handler)
{
	if (handler == SIG_DFL || handler == SIG_IGN || handler == SIG_ERR || handler == SIG_HOLD)
		return false;
	/* The program has learnt this address by a system call of its own. */
	if (handler == trampoline(false) || handler == trampoline(true))
		return false;
	return !signal_is_fault(number) && !is_vfork_child();
}

/* Records the handler, and returns what the kernel is to call. */
static sighandler_t wrap(int number, sighandler_t handler, int flags)
{
	if (!needs_trampoline(number, handler))
		return handler;
	slots[number].flags = flags;
	if (flags & SA_SIGINFO)
		slots[number].with_info = handler;
	else
		slots[number].plain = handler;
	return trampoline(flags & SA_SIGINFO);
}

static struct slot copy_slot(int number)
{
	return (struct slot){ .plain = slots[number].plain, .with_info = slots[number].with_info };
}

static sighandler_t unwrap(const struct slot *slot, sighandler_t handler)
{
	if (handler == trampoline(false))
		return slot->plain;
	return handler == trampoline(true) ? slot->with_info : handler;
}

API int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
	struct sigaction wrapped;
	struct slot before;

	if (!has_slot(sig))
		return REAL(sigaction)(sig, act, oact);
	before = copy_slot(sig);
	if (act) {
		wrapped = *act;
		wrapped.sa_handler = wrap(sig, act->sa_handler, act->sa_flags);
	}
	if (REAL(sigaction)(sig, act ? &wrapped : NULL, oact))
		return -1;
	if (oact)
		oact->sa_handler = unwrap(&before, oact->sa_handler);
	return 0;
}

/* For the older calls, whose flags libc chooses. */
static void read_flags(int number)
{
	struct sigaction action;

	if (!REAL(sigaction)(number, NULL, &action))
		slots[number].flags = action.sa_flags;
}

static sighandler_t install(__typeof__(&signal) call, int number, sighandler_t handler)
{
	struct slot before;
	sighandler_t wrapped;
	sighandler_t old;

	if (!has_slot(number))
		return call(number, handler);
	before = copy_slot(number);
	wrapped = wrap(number, handler, SA_RESTART);
	old = call(number, wrapped);
	if (old != SIG_ERR && wrapped != handler)
		read_flags(number);
	return unwrap(&before, old);
}

API sighandler_t signal(int sig, sighandler_t handler)
{
	return install(REAL(signal), sig, handler);
}

sighandler_t bsd_signal(int sig, sighandler_t handler)
{
	return install(REAL(signal), sig, handler);
}

API sighandler_t ssignal(int sig, sighandler_t handler)
{
	return install(REAL(signal), sig, handler);
}

API sighandler_t sysv_signal(int sig, sighandler_t handler)
{
	return install(REAL(sysv_signal), sig, handler);
}

/* In strict ISO C, signal() is this function. */
API sighandler_t __sysv_signal(int sig, sighandler_t handler)
{
	return install(REAL(sysv_signal), sig, handler);
}

API sighandler_t sigset(int sig, sighandler_t disp)
{
	return install(REAL(sigset), sig, disp);
}

API int siginterrupt(int sig, int interrupt)
{
	if (REAL(siginterrupt)(sig, interrupt))
		return -1;
	read_flags(sig);
	return 0;
}
