/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Include this instead of <rdma/rsocket.h>. It runs each rsocket call on the private heap. The
 * macros keep the calls' own names, so that no caller can leave the private heap out.
 */
#ifndef PRELOAD_BASE_RSOCKET_CALLS_H
#define PRELOAD_BASE_RSOCKET_CALLS_H

#include <rdma/rsocket.h>

#include "preload/base/heap.h"
#include "preload/base/real.h"

#define raccept(...)	   ON_PRIVATE_HEAP(raccept(__VA_ARGS__))
#define rbind(...)	   ON_PRIVATE_HEAP(rbind(__VA_ARGS__))
#define rclose(...)	   ON_PRIVATE_HEAP(rclose(__VA_ARGS__))
#define rconnect(...)	   ON_PRIVATE_HEAP(rconnect(__VA_ARGS__))
#define repoll_create(...) ON_PRIVATE_HEAP(repoll_create(__VA_ARGS__))
#define repoll_ctl(...)	   ON_PRIVATE_HEAP(repoll_ctl(__VA_ARGS__))
#define repoll_wait(...)   ON_PRIVATE_HEAP(repoll_wait(__VA_ARGS__))
#define rfcntl(...)	   ON_PRIVATE_HEAP(rfcntl(__VA_ARGS__))
#define rgetpeername(...)  ON_PRIVATE_HEAP(rgetpeername(__VA_ARGS__))
#define rgetsockname(...)  ON_PRIVATE_HEAP(rgetsockname(__VA_ARGS__))
#define rgetsockopt(...)   ON_PRIVATE_HEAP(rgetsockopt(__VA_ARGS__))
#define rlisten(...)	   ON_PRIVATE_HEAP(rlisten(__VA_ARGS__))
#define rpoll(...)	   ON_PRIVATE_HEAP(rpoll(__VA_ARGS__))
#define rrecv(...)	   ON_PRIVATE_HEAP(rrecv(__VA_ARGS__))
#define rrecvmsg(...)	   ON_PRIVATE_HEAP(rrecvmsg(__VA_ARGS__))
#define rsendmsg(...)	   ON_PRIVATE_HEAP(rsendmsg(__VA_ARGS__))
#define rsetsockopt(...)   ON_PRIVATE_HEAP(rsetsockopt(__VA_ARGS__))
#define rshutdown(...)	   ON_PRIVATE_HEAP(rshutdown(__VA_ARGS__))
#define rsocket(...)	   ON_PRIVATE_HEAP(rsocket(__VA_ARGS__))

#ifdef LIBRDMACM_HAS_TIME64 /* and this library has not; see wrappers/time64.c */
static inline const void *widen_time(const struct timespec *time, struct timespec64 *wide)
{
	if (!time)
		return NULL;
	*wide = (struct timespec64){ time->tv_sec, time->tv_nsec };
	return wide;
}

#define rppoll(fds, count, timeout, mask) \
	ON_PRIVATE_HEAP(rppoll(fds, count, widen_time(timeout, &(struct timespec64){ 0 }), mask))
#else
#define rppoll(...) ON_PRIVATE_HEAP(rppoll(__VA_ARGS__))
#endif

#endif
