/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a search covers. Each setting comes from the environment variable of its name, and is 0
 * without one. Compiling the verifier takes longer than most searches, so one build serves all.
 */

/* The events that may happen, at any step and at either end. A search has up to MOST_EVENTS. */
hidden byte FORK, EXEC, CLOSE, SHUTDOWN, DEATH, LOST_LINK;
hidden byte TIMEOUT; /* of a wait that then ends in a reset */
hidden byte TICK;    /* that finds the move stalled or idle */
hidden byte MOST_EVENTS;

hidden byte SERVER_BYTES, CLIENT_BYTES; /* that each program sends; up to 7 */
hidden byte RING_SIZE, TCP_SIZE;	/* up to LARGEST_SIZE */
#define LARGEST_SIZE 2
hidden byte IS_BULK; /* tcp_limit is passed after one byte, and otherwise never */

/* That end's RDMA peer is a stranger, and its TCP peer has no move. */
hidden byte STRANGER_AT_SERVER, STRANGER_AT_CLIENT;

/* Mutations: each is a fault that the library does not have. */
hidden byte NO_LINGER, LINGER_NOT_RESTORED, NO_ABORT, NO_PROBE, NO_URGENT_SEND;
hidden byte WRONG_RESEND_OFFSET, RESENDS_WITHOUT_STOP, PEER_NOT_INFORMED, EXEC_DOES_NOT_WAIT;
hidden byte TOKEN_NOT_REMOVED, TOKEN_NOT_AWAITED, RESUME_IGNORED;
hidden byte DIGEST_NOT_CHECKED, POSTS_BEFORE_PROOF, READS_BEFORE_PROOF;

#define load(name) c_code { name = getenv(#name) ? atoi(getenv(#name)) : 0; }

inline load_settings()
{
	load(FORK); load(EXEC); load(CLOSE); load(SHUTDOWN); load(DEATH); load(LOST_LINK);
	load(TIMEOUT); load(TICK); load(MOST_EVENTS);
	load(SERVER_BYTES); load(CLIENT_BYTES); load(RING_SIZE); load(TCP_SIZE);
	load(IS_BULK); load(STRANGER_AT_SERVER); load(STRANGER_AT_CLIENT);
	load(NO_LINGER); load(LINGER_NOT_RESTORED); load(NO_ABORT); load(NO_PROBE);
	load(NO_URGENT_SEND); load(WRONG_RESEND_OFFSET); load(RESENDS_WITHOUT_STOP);
	load(PEER_NOT_INFORMED); load(EXEC_DOES_NOT_WAIT); load(TOKEN_NOT_REMOVED);
	load(TOKEN_NOT_AWAITED); load(RESUME_IGNORED); load(DIGEST_NOT_CHECKED);
	load(POSTS_BEFORE_PROOF); load(READS_BEFORE_PROOF)
}
