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
 * senders know the stream, and the server begins, since the rendezvous has vouched for the client.
 * If the client's proof is slow, the server resumes by TCP and repeats its own afterwards.
 *
 * Every function needs the socket's lock.
 */
#ifndef PRELOAD_TCP_PROOF_H
#define PRELOAD_TCP_PROOF_H

#include "preload/tcp/move.h"

/* False if the kernel has no random numbers to give. */
bool nonce_draw(struct nonce *nonce);
bool nonce_equals(const struct nonce *a, const struct nonce *b);

/* Whether the wrappers have seen all the traffic, as far as can be told just now. */
bool proof_counts_agree(const struct move *move);

/* Whether it is this end's turn to pause its stream. */
bool proof_may_pause(const struct move *move);

void proof_take_message(struct move *move, const struct move_message *message);
void proof_advance(struct move *move);

/* Removes the peer's token if it has come. It may do so after the return has begun. */
void proof_take_token(struct move *move);

#endif
