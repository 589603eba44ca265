/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each end proves that it holds the TCP connection, by a token in each direction of the stream:
 *
 *   sender                                    receiver
 *   MOVE_PAUSE: TCP stops at this offset  ->
 *                                         <-  MOVE_CHALLENGE, once its program has read that far
 *   a secret and the answer, by TCP       ->
 *                                         <-  MOVE_ECHO: the secret
 *
 * A token must only go to a peer that will remove it. So the first two messages show that their
 * senders know the stream. The server begins, since the rendezvous has shown that the peer holds
 * the client's port. If the client's proof is slow, the server resumes by TCP and repeats its own
 * afterwards.
 *
 * Every function needs the socket's lock.
 */
#ifndef PRELOAD_TCP_PROOF_H
#define PRELOAD_TCP_PROOF_H

#include "preload/tcp/move.h"

/* Returns false if getrandom() fails. */
bool nonce_draw(struct nonce *nonce);
bool nonce_equals(const struct nonce *a, const struct nonce *b);

/* False if the kernel's byte counts show traffic that the wrappers have not seen. */
bool proof_counts_agree(const struct move *move);

/* Whether it is this end's turn to pause its stream. */
bool proof_may_pause(const struct move *move);

void proof_take_message(struct move *move, const struct move_message *message);
void proof_advance(struct move *move);

/* Removes the peer's token from the TCP stream if it has arrived, even during a return. */
void proof_take_token(struct move *move);

#endif
