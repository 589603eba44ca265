/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The progress engine. The program's own threads move packets while they poll or wait, and
 * otherwise the engine thread does.
 */
#ifndef SIM_VERBS_ENGINE_H
#define SIM_VERBS_ENGINE_H

#include <stdbool.h>

/* Starts the engine thread if it is not running. Call before creating a QP. */
int engine_start(void);

/* Releases the verbs lock. If no QP is left, also stops the thread and closes its descriptors. */
void engine_leave(void);

/* Processes every packet that has arrived, so that the caller's next step cannot overtake one. */
void engine_drain(void);

/* Call when a QP may have sent something. */
void engine_after_posting(void);

/* Call when the program polls a CQ. While it polls an unarmed one, peers send no wake-ups. */
void engine_poll(bool is_armed);

/* Call when the program may sleep in poll() or the like, so that the engine thread takes over. */
void engine_expect_sleep(void);

bool engine_is_running(void);

/* The next two are for the waiter, and need a running engine. */

/* Call when the program will probably poll soon. */
void engine_expect_poll(void);

/* With `takes_over`, the engine thread serves the channels from now on, or else the waiter does. */
void engine_end_polling_mode(bool takes_over);

#endif
