/* SPDX-License-Identifier: BSD-2-Clause */
/* Passing packets between the links and the QPs. Nothing here blocks, whichever thread calls. */
#ifndef SIM_VERBS_TRAFFIC_H
#define SIM_VERBS_TRAFFIC_H

#include <stdbool.h>

/* A limited share of what each link has. True if anything has moved, so that there may be more. */
bool traffic_move(void);

/* All that has arrived by now. */
void traffic_move_all(void);

/* For a link's socket that is readable. Any other descriptor is ignored. */
void traffic_hear(int fd);

/* Wakes peers that have stopped polling without saying so. */
void traffic_nudge_slow_peers(void);
void traffic_nudge_before_sleep(void);

/* Every SILENCE_CHECK_NS, for as long as it returns true. */
bool traffic_check_silence(void);

void traffic_fail_removed_devices(void);

#endif
