/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What connections and UD lookups share. A message is a direct call to its receiver, made only if
 * the link carries it. One that needs an answer is repeated at the kernel's intervals.
 */
#ifndef SIM_DAEMON_CM_EXCHANGE_H
#define SIM_DAEMON_CM_EXCHANGE_H

#include "sim/daemon/cm/id.h"

/* Whether a message from this id reaches the port of its peer. */
bool exchange_gets_through(const struct cm_id *id);

/* The id that hears a message from this one, or NULL. */
struct cm_id *exchange_receiver(const struct cm_id *id);

/* Begins a message that `send` sends after the delay, and again until exchange_is_answered(). */
void exchange_start(struct cm_id *id, enum id_phase phase, int64_t delay_ns,
		    void (*send)(struct timer *timer));

/* For `send` to call first. False if all tries are used up. */
bool exchange_try_again(struct cm_id *id);

/* The peer has the message, and has asked for time to answer it. */
void exchange_be_patient(struct cm_id *id);

void exchange_is_answered(struct cm_id *id, enum id_phase phase);

/* The id forgets its peer, and stops repeating. */
void exchange_end(struct cm_id *id, enum id_phase phase);

/* Gives up on a request or reply, with the event UNREACHABLE. */
void exchange_time_out(struct cm_id *id, const char *cause);

/* The id whose live connection leads to this QP, or NULL. A QP can have only one. */
struct cm_id *exchange_find_by_remote_qp(const struct sim_device *device, uint32_t qp_num);

/* Notes that the id's connection leads to the QP in `theirs`. */
void exchange_claim_remote_qp(struct cm_id *id);

/* InfiniBand states times as exponents. */
int64_t exchange_duration_ns(unsigned int exponent);

/* Takes over the parameters of a connect or accept command. */
void exchange_set_own_terms(struct cm_id *id, const struct ucma_abi_conn_param *param,
			    struct ucma_abi_ece ece);

/* -EINVAL if the private data does not fit a message with that much room. */
int exchange_check_data(size_t size, size_t room, const char *message);

#endif
