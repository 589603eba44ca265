/* SPDX-License-Identifier: BSD-2-Clause */
/* What our thread sleeps on: a set of descriptors, and an alarm clock. */
#ifndef SIM_VERBS_SLEEP_H
#define SIM_VERBS_SLEEP_H

#include <stdbool.h>
#include <stdint.h>

enum {
	MAX_READY = 64
};

struct sleep_set {
	int epoll;
	int timer;
	int64_t alarm;
};

int sleep_set_open(struct sleep_set *set);
void sleep_set_close(struct sleep_set *set);

/* `once` reports it when something arrives, rather than for as long as it is readable. */
int sleep_set_add(const struct sleep_set *set, int fd, bool once);

/* Closes it too. That alone would not do, since a forked child may have a copy. */
void sleep_set_discard(const struct sleep_set *set, int fd);

/* Brings the alarm forward, and never puts it back. */
void sleep_set_wake_by(struct sleep_set *set, int64_t time);

/* Call when `timer` is ready. */
void sleep_set_clear_alarm(struct sleep_set *set);

/* Needs no lock. Returns how many descriptors are ready. */
int sleep_set_wait(const struct sleep_set *set, bool blocks, int ready[MAX_READY]);

#endif
