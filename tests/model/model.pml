/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The move of a TCP connection to RDMA and back, as librdmacm/preload/tcp/ makes it. kernel.pml is
 * TCP, move.pml is the library, and this file has the programs, the events and the properties.
 * `run` chooses among settings.pml's events and sizes, and its mutations, which must be caught.
 *
 * Abstracted away:
 * - Set-up, and later moves. Both ends start in CONNECTING, and a move that has ended leaves only
 *   the programs' bytes on TCP, as at the start.
 * - Threads and wake-ups. A call, or a pass under the socket's lock, is one step, and a pass may
 *   run at any time. So there are no readers, writers or sleepers to count, and no poll or epoll.
 * - Time. A timer may expire at any step. The waits for awaited_bytes and for the STOP of a peer
 *   that is not proven only delay, and are gone.
 * - Sizes. A call moves one byte, a token arrives whole, an urgent send always fits, and credits
 *   never run out.
 * - Values. A digest or a secret is right or wrong, and no program's bytes look like a token. A
 *   stranger may guess a digest but no secret, and is the RDMA peer of only one end.
 * - Calls that go round libc, SHUT_RD, and which call reports a reset.
 */

#include "settings.pml"

#define SERVER 0
#define CLIENT 1

/* The properties. Each stays 0, and is there to put its name into spin's report. */
hidden byte wrong_byte, early_end_of_file, needless_reset, deadlock, stalled_proof, stranger_let_in;
hidden byte overflow; /* of one of the model's queues */
#define forbid(property, condition) assert(property || !(condition))

/* Who has the descriptor. */
#define OWNER  0 /* the process with the move, and perhaps a child too */
#define HEIR   1 /* only a child or a new program, which has to wait for the move's end */
#define NOBODY 2

/* The bytes of a stream are numbered from 1. */
typedef Program {
	byte accepted; /* by its sends */
	byte got;
	unsigned user : 2;
	bit has_shut_down
}

Program program[2];
byte events;
bit has_excuse;	       /* for a reset: a death, a lost link or a time-out */
bit stranger_has_guessed; /* a digest */

/* The end that takes this step. */
bit e;
#define peer (1 - e)
#define prog program[e]
#define has_stranger (STRANGER_AT_SERVER || STRANGER_AT_CLIENT)
#define faces_stranger (e == SERVER -> STRANGER_AT_SERVER : STRANGER_AT_CLIENT)

#define has_left_unread(end) \
	(program[end].user == NOBODY && program[end].got < program[1 - end].accepted)

#include "kernel.pml"
#include "move.pml"

/* The programs' calls: io.c and ring_io.c. One without the library knows of no diversion. */

#define may_call \
	(prog.user == OWNER || prog.user == HEIR && (m.phase == ENDED || EXEC_DOES_NOT_WAIT))
#define uses_ring(diverted) (prog.user == OWNER && diverted)

#define has_more \
	(prog.accepted < (e == SERVER -> SERVER_BYTES : CLIENT_BYTES) && !prog.has_shut_down)
#define send_is_ready \
	(uses_ring(m.diverts_output) -> move_accepts_sends && rings_room > 0 \
				     : is_reset || tcp_has_room)
#define receive_is_ready \
	(uses_ring(m.diverts_input) -> move_unread > 0 \
				    : len(tcp[e]) > 0 || sock.has_fin || is_reset)

inline send()
{
	if
	:: uses_ring(m.diverts_output) ->
		prog.accepted++;
		m.send_ring[m.written % RING_SIZE] = prog.accepted;
		m.written++;
		flush()
	:: !uses_ring(m.diverts_output) && !is_reset ->
		prog.accepted++;
		kernel_send(prog.accepted)
	:: else
	fi
}

inline receive()
{
	if
	:: uses_ring(m.diverts_input) ->
		forbid(stranger_let_in, faces_stranger);
		forbid(wrong_byte, m.receive_ring[m.consumed % RING_SIZE] != prog.got + 1);
		prog.got++;
		m.consumed++;
		flush()
	:: !uses_ring(m.diverts_input) && len(tcp[e]) > 0 ->
		kernel_receive(value);
		if
		/* Only the client's own user can get the invitation, and so the token. */
		:: value == TOKEN && STRANGER_AT_SERVER && stranger_has_guessed
		:: else ->
			forbid(wrong_byte, value != prog.got + 1);
			prog.got++
		fi
	:: else ->
		forbid(early_end_of_file, sock.has_fin && prog.got != program[peer].accepted)
	fi
}

/* The events: tracking.c. A fork changes nothing until the child or the parent does one of them. */

#define may_happen(event) (event && events < MOST_EVENTS)

inline hand_over()
{
	prog.user = HEIR;
	move_demand_return()
}

/* A close that waits is like one that is deferred. */
inline close()
{
	m.has_no_reader = is_moving && prog.user == OWNER && !m.return_wanted;
	prog.user = NOBODY;
	if
	:: is_moving -> move_demand_return()
	:: else -> kernel_close()
	fi
}

inline shut_down()
{
	prog.has_shut_down = true;
	if
	:: is_moving -> move_demand_return()
	:: else -> kernel_shut_down()
	fi
}

inline die(survivor)
{
	has_excuse = true;
	forget_move(KILLED);
	prog.user = (prog.user == NOBODY -> NOBODY : survivor);
	if
	:: prog.user == NOBODY -> kernel_close()
	:: else
	fi
}

inline take_from_silent_owner()
{
	kernel_abort();
	if
	:: m.phase == KILLED -> m.phase = ENDED
	:: else
	fi
}

/* A stranger sends any message at any time. Its data is byte 0, which no stream has. */
inline stranger_sends()
{
	if
	:: rdma[e]!MOVE_DATA, 0, false
	:: rdma[e]!MOVE_ACK, 0, false
	:: rdma[e]!MOVE_ACK, 1, false
	:: rdma[e]!MOVE_PAUSE, sock.received, false
	:: rdma[e]!MOVE_PAUSE, sock.received, true; stranger_has_guessed = true
	:: rdma[e]!MOVE_PAUSE, sock.received + 1, true; stranger_has_guessed = true
	:: rdma[e]!MOVE_CHALLENGE, 0, false
	:: rdma[e]!MOVE_CHALLENGE, 0, true; stranger_has_guessed = true
	:: rdma[e]!MOVE_ECHO, 0, false
	:: rdma[e]!MOVE_RESUME, 0, false
	:: rdma[e]!MOVE_REQUEST_STOP, 0, false
	:: rdma[e]!MOVE_STOP, 0, false
	:: rdma[e]!MOVE_STOP, 0, true
	:: rdma[e]!MOVE_STOP, 1, true
	fi
}

/*
 * Deadlock. Once the library has nothing left to do, no call may be waiting for it. That holds
 * whatever the programs do next, and without an excuse no time-out may be needed to get there. A
 * tick ends a proof that has stalled, but only a program that does not read may stall it.
 */

#define no_message_is_under_way (len(rdma[SERVER]) == 0 && len(rdma[CLIENT]) == 0)
#define has_reset_timer (m.phase == RETURNING && (m.has_reset_at || m.output == OUTPUT_TOKEN_SENT))
#define has_work_ahead \
	(will_see_fault || owes_ack || has_reset_timer && (has_excuse || stranger_has_guessed) || \
	 m.phase == KILLED && prog.user == HEIR)
#define fingerprint \
	(m.phase | m.input << 3 | m.output << 6 | m.acked << 9 | m.posted << 12 | \
	 m.has_reset_at << 15 | m.diverts_output << 16)

#define is_owed_input \
	(prog.got < program[peer].accepted || program[peer].has_shut_down || \
	 program[peer].user == NOBODY)
#define peer_is_behind (program[peer].got < prog.accepted && program[peer].user != NOBODY)
#define is_stuck \
	(is_moving && (m.has_reset_at || m.return_wanted) || \
	 may_call && is_owed_input && !receive_is_ready || \
	 may_call && has_more && !peer_is_behind && !send_is_ready)

hidden int before;
hidden byte is_busy, is_waiting, is_proving, can_read, turn;

inline check_for_deadlock()
{
	is_busy = false;
	is_waiting = false;
	is_proving = false;
	can_read = false;
	for (turn : SERVER .. CLIENT) {
		e = turn;
		before = fingerprint;
		pass.messages = len(rdma[e]);
		pass.is_delivered = can_deliver;
		pass.is_late = true;
		pass.checks_tcp = true;
		move_progress();
		is_busy = is_busy || fingerprint != before || has_work_ahead;
		is_waiting = is_waiting || is_stuck;
		is_proving = is_proving || m.phase <= PROVING;
		can_read = can_read || may_call && receive_is_ready
	}
	forbid(deadlock, is_waiting && !is_busy && !is_proving);
	forbid(stalled_proof, is_proving && !is_busy && !can_read && !has_excuse && !has_stranger)
}

/* What a pass finds. A choice is offered only where it can make a difference. */
inline choose_pass()
{
	pass.messages = len(rdma[e]);
	do
	:: pass.messages > 0 && !m.has_all_messages -> pass.messages--
	:: break
	od;
	if
	:: true
	:: !m.has_fault && peer_has_no_qp -> pass.finds_fault = true
	:: !m.has_fault && !peer_has_no_qp && may_happen(LOST_LINK) ->
		events++;
		has_excuse = true;
		pass.finds_fault = true
	fi;
	if
	:: true
	:: sock.has_fin || is_reset -> pass.checks_tcp = true
	:: sock.has_fin || is_reset -> pass.misses_end = true
	:: (m.input == INPUT_AWAITING_TOKEN || IS_BULK && m.phase <= PROVING) && len(tcp[e]) > 0 ->
		pass.misses_end = true;
		pass.misses_bytes = true
	fi;
	if
	:: true
	:: m.phase == RETURNING && can_deliver -> pass.is_delivered = true
	fi;
	if
	:: true
	:: m.phase == RETURNING && (m.input == INPUT_AWAITING_TOKEN || has_excuse) ->
		pass.is_late = true
	:: m.phase == RETURNING && !m.challenge_was_sent && !has_excuse && may_happen(TIMEOUT) ->
		events++;
		has_excuse = true;
		pass.is_late = true
	fi
}

inline step()
{
	if
	:: d_step { may_call && has_more && send_is_ready -> send() }
	:: d_step { may_call && receive_is_ready -> receive() }
	:: is_moving -> choose_pass(); d_step { move_progress() }
	:: d_step { owes_ack -> rings_send_ack() }
	:: d_step { is_reset && m.input == INPUT_AWAITING_TOKEN -> kernel_lose_input() }
	:: d_step { m.phase == KILLED && prog.user == HEIR -> take_from_silent_owner() }
	:: faces_stranger && is_moving && !m.has_fault ->
		stranger_sends();
		d_step { take_message() }

	:: may_happen(FORK) && is_moving && prog.user == OWNER && !m.return_wanted ->
		events++;
		m.return_wanted = true
	/* Also a close by a process that has forked. */
	:: d_step { may_happen(EXEC) && is_moving && prog.user == OWNER -> events++; hand_over() }
	:: d_step { may_happen(CLOSE) && prog.user != NOBODY -> events++; close() }
	:: d_step {
		may_happen(SHUTDOWN) && may_call && !prog.has_shut_down ->
		events++;
		shut_down()
	}
	:: d_step { may_happen(DEATH) && is_moving -> events++; die(NOBODY) }
	:: d_step { may_happen(DEATH) && is_moving && FORK -> events++; die(HEIR) }
	:: d_step { may_happen(TICK) && m.phase <= PROVING -> events++; move_stop() }
	:: d_step {
		may_happen(TICK) && m.phase == ON_RDMA && !m.has_reason ->
		events++;
		request_stop()
	}
	:: d_step {
		has_reset_timer && (has_excuse || may_happen(TIMEOUT)) ->
		events = events + !has_excuse;
		has_excuse = true;
		move_reset()
	}
	/* The owner is only stopped, and goes on later. */
	:: d_step {
		may_happen(TIMEOUT) && is_moving && !is_reset &&
		(m.return_wanted || prog.user == HEIR) ->
		events++;
		has_excuse = true;
		take_from_silent_owner()
	}

	:: d_step { e == SERVER && no_message_is_under_way -> check_for_deadlock() }
	:: else
	fi
}

/* For the replay of a counter-example. */
inline print_end(end)
{
	printf("%c%c phase %d output %d input %d fault %d, ring %d/%d/%d %d/%d, queued %d+%d, ",
	       (end == e -> '*' : ' '), (end == SERVER -> 'S' : 'C'), move[end].phase,
	       move[end].output, move[end].input, move[end].has_fault, move[end].written,
	       move[end].posted, move[end].acked, move[end].received, move[end].consumed,
	       len(tcp[end]), len(rdma[end]));
	printf("user %d accepted %d got %d fin %d reset %d\n", program[end].user,
	       program[end].accepted, program[end].got, socket[end].has_fin, is_reset)
}

active proctype connection()
{
	d_step {
		load_settings();
		move[SERVER].phase = (STRANGER_AT_CLIENT -> ENDED : CONNECTING);
		move[CLIENT].phase = (STRANGER_AT_SERVER -> ENDED : CONNECTING)
	}
	do
	:: atomic {
		if
		:: e = SERVER
		:: e = CLIENT
		fi;
		step();
		d_step { print_end(SERVER); print_end(CLIENT); e = SERVER }
	}
	od
}
