/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The kernel's run of a scenario writes down what it observes, and the library's must observe the
 * same. Observe only what has settled: wait for an event before looking at its effects.
 */
#ifndef TCP_OBSERVE_H
#define TCP_OBSERVE_H

#include <stdint.h>

#include "differences.h"
#include "support.h"

void observations_start(void);
/* Fails if anything differed. */
void observations_finish(void);

void observe(struct place place, const char *what, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The next observation has the two values of this difference. */
void expect_difference(enum difference_name name);

/* A call's result, or the name of its errno if that is -1. Returns the result. */
#define see(call) see_at(HERE, #call, (long)(call))
/* The condition must hold in both runs. */
#define see_true(condition) see_true_at(HERE, #condition, (condition))
#define see_events(mask)    see_events_at(HERE, #mask, (uint32_t)(mask))
/* Everything that poll() reports at this moment. */
#define see_state(fd) see_events_at(HERE, "the state of " #fd, state_of(fd))
/* Takes SO_ERROR. */
#define see_error(fd)		    see_error_at(HERE, (fd))
#define see_option(fd, level, name) see_option_at(HERE, #name, (fd), (level), (name))
/* The result of a recv() of at most 63 bytes, and the text. */
#define see_recv(fd, size, flags) see_recv_at(HERE, (fd), (size), (flags))
/* An address's size, its host, and whether it has a port. */
#define see_address(address, size) see_address_at(HERE, #address, (address), (size))
#define see_local(fd)		   see_name_at(HERE, "the address of " #fd, (fd), false)
#define see_peer(fd)		   see_name_at(HERE, "the peer of " #fd, (fd), true)

uint32_t state_of(int fd);

long see_at(struct place place, const char *what, long result);
void see_true_at(struct place place, const char *what, bool holds);
void see_events_at(struct place place, const char *what, uint32_t mask);
void see_error_at(struct place place, int fd);
void see_option_at(struct place place, const char *what, int fd, int level, int name);
void see_recv_at(struct place place, int fd, size_t size, int flags);
void see_address_at(struct place place, const char *what, const union address *address,
		    socklen_t size);
void see_name_at(struct place place, const char *what, int fd, bool peer);

#endif
