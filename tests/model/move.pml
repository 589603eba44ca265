/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The library, function by function and under the names that it has in C. All of it runs in a
 * d_step, where an `if` takes its first open branch. settings.pml lists the mutations.
 */

#define CONNECTING 0
#define PROVING	   1
#define ON_RDMA	   2
#define RETURNING  3
#define DRAINING   4
#define ENDED	   5
#define KILLED	   6 /* the process is gone, and is still the socket's owner */

#define OUTPUT_ON_TCP	  0
#define OUTPUT_PAUSED	  1
#define OUTPUT_TOKEN_SENT 2
#define OUTPUT_PROVEN	  3
#define OUTPUT_RESENDING  4
#define OUTPUT_RETURNED	  5

#define INPUT_ON_TCP	      0
#define INPUT_PAUSE_ANNOUNCED 1
#define INPUT_AWAITING_TOKEN  2
#define INPUT_PROVEN	      3
#define INPUT_RETURNED	      4

mtype = { MOVE_DATA, MOVE_ACK, MOVE_PAUSE, MOVE_CHALLENGE, MOVE_ECHO, MOVE_RESUME,
	  MOVE_REQUEST_STOP, MOVE_STOP }

typedef Move {
	unsigned phase : 3;
	unsigned output : 3;
	unsigned input : 3;
	bit diverts_input, diverts_output;
	bit is_challenged, has_had_echo, has_had_token, challenge_was_sent, token_was_sent;
	bit peer_knows_stream;
	unsigned peer_pause : 3;
	bit peer_requests_stop, peer_has_stopped, peer_sent_no_token;
	bit has_reason, has_reset_at, has_no_reader, return_wanted;

	bit has_fault;
	bit has_taken_message;
	bit has_all_messages; /* the peer has seen them complete, so the next poll finds them */
	bit is_retrying;      /* a message that cannot arrive; kept only for NO_PROBE */
	unsigned written : 3, posted : 3, acked : 3;
	unsigned received : 3, consumed : 3, reported : 3;
	byte send_ring[LARGEST_SIZE], receive_ring[LARGEST_SIZE]
}

/* What one pass finds. That is how TCP, RDMA and the clock overtake each other. */
typedef Pass {
	byte messages;	  /* in the CQ */
	bit finds_fault;  /* after those */
	bit is_delivered; /* all that this end has sent by RDMA */
	bit misses_end;	  /* the FIN or the reset is still on its way */
	bit misses_bytes;
	bit is_late; /* RETURN_GRACE is over */
	bit checks_tcp
}

Move move[2];
Pass pass;

/* To each end: the type, the offset or data byte, and STOP_TOKEN_WAS_SENT or "is right". */
#define RDMA_QUEUE 8
chan rdma[2] = [RDMA_QUEUE] of { mtype, byte, bit };
hidden byte type, offset, flag;

#define m move[e]
#define is_moving (m.phase < ENDED)

#define sees_reset (is_reset && !pass.misses_end)
#define sees_end ((sock.has_fin || is_reset) && !pass.misses_end) /* POLLRDHUP */
#define kernel_unread (pass.misses_bytes -> 0 : len(tcp[e]))

/* A lost link is a fault at one end, which the other may find later. */
#define peer_has_no_qp (move[peer].has_fault || move[peer].phase >= ENDED)
#define can_deliver (!move[peer].has_fault && move[peer].phase != KILLED)
/* A disconnect does not cross a lost link, so it takes a send, or rings_probe(), to notice. */
#define will_see_fault \
	(is_moving && !m.has_fault && peer_has_no_qp && !faces_stranger && \
	 (!has_excuse || m.is_retrying || !NO_PROBE))

/* move.h */

#define rings_room (RING_SIZE - (m.written - m.acked))
#define rings_unread (m.received - m.consumed)
#define move_accepts_sends (m.output >= OUTPUT_PAUSED && m.output <= OUTPUT_PROVEN)
#define move_is_proven (m.has_had_echo && m.has_had_token)
#define move_posts_sends \
	(m.phase <= ON_RDMA && m.output == OUTPUT_PROVEN && move_is_proven || POSTS_BEFORE_PROOF)
#define reads_ring (m.input == INPUT_PROVEN && move_is_proven || \
		    m.input == INPUT_AWAITING_TOKEN && READS_BEFORE_PROOF)
#define move_unread (reads_ring && m.phase != RETURNING -> rings_unread : 0)

/* rings.c */

inline rings_send_message(kind, number, bit_value)
{
	if
	:: !m.has_fault && !peer_has_no_qp ->
		forbid(overflow, len(rdma[peer]) == RDMA_QUEUE);
		rdma[peer]!kind, number, bit_value
	:: else -> m.is_retrying = NO_PROBE
	fi
}

#define owes_ack ((m.phase == PROVING || m.phase == ON_RDMA) && m.consumed != m.reported)

inline rings_send_ack()
{
	m.reported = m.consumed;
	rings_send_message(MOVE_ACK, m.consumed, false)
}

inline rings_send_data()
{
	do
	:: m.posted < m.written && !m.has_fault ->
		forbid(stranger_let_in, faces_stranger);
		rings_send_message(MOVE_DATA, m.send_ring[m.posted % RING_SIZE], false);
		m.posted++
	:: else -> break
	od;
	skip
}

inline drop_messages()
{
	do
	:: len(rdma[e]) > 0 ->
		rdma[e]?_, _, _;
		move[peer].is_retrying = NO_PROBE
	:: else -> break
	od;
	skip
}

/* move.c */

/* Clears everything, so that all ended moves are one state. */
inline forget_move(last_phase)
{
	drop_messages();
	c_code { memset(&now.move[now.e], 0, sizeof(now.move[0])); };
	m.phase = last_phase
}

inline move_end()
{
	forget_move(ENDED);
	if
	:: prog.has_shut_down -> kernel_shut_down()
	:: else
	fi;
	if
	:: prog.user == NOBODY -> kernel_close()
	:: else
	fi
}

inline move_reset()
{
	if
	:: NO_ABORT
	:: else -> kernel_abort()
	fi;
	if
	:: m.phase == ON_RDMA && rings_unread > 0 ->
		m.phase = DRAINING;
		m.output = OUTPUT_RETURNED;
		m.diverts_output = false
	:: else -> move_end()
	fi
}

#define stop_offset (m.consumed - WRONG_RESEND_OFFSET * (m.consumed - m.reported))

inline move_stop()
{
	if
	:: m.phase == CONNECTING || m.phase == DRAINING -> move_end()
	:: m.phase == PROVING || m.phase == ON_RDMA ->
		m.phase = RETURNING;
		rings_send_message(MOVE_STOP, stop_offset, m.token_was_sent)
	:: else
	fi
}

inline move_resend(is_urgent)
{
	do
	:: m.acked < m.written && !is_reset && (is_urgent || tcp_has_room) ->
		kernel_send(m.send_ring[m.acked % RING_SIZE]);
		m.acked++
	:: else -> break
	od;
	skip
}

inline move_restore_output()
{
	sock.is_abortive = sock.is_abortive && LINGER_NOT_RESTORED;
	m.output = (m.phase == PROVING -> OUTPUT_ON_TCP : OUTPUT_RETURNED);
	m.diverts_output = false
}

/* proof.c */

inline proof_take_message()
{
	if
	:: type == MOVE_PAUSE && m.input == INPUT_ON_TCP ->
		m.peer_pause = offset;
		m.peer_knows_stream = flag;
		m.input = INPUT_PAUSE_ANNOUNCED
	:: type == MOVE_CHALLENGE && m.output == OUTPUT_PAUSED ->
		if
		:: !flag && !DIGEST_NOT_CHECKED -> m.has_fault = true
		:: else -> m.is_challenged = true
		fi
	:: type == MOVE_ECHO && m.output == OUTPUT_TOKEN_SENT ->
		if
		:: !flag -> m.has_fault = true
		:: else ->
			m.output = OUTPUT_PROVEN;
			m.has_had_echo = true;
			m.is_challenged = false
		fi
	:: type == MOVE_RESUME && m.input == INPUT_PROVEN && m.phase == PROVING &&
	   !move_is_proven && !RESUME_IGNORED ->
		m.input = INPUT_ON_TCP;
		m.diverts_input = false
	:: else
	fi
}

inline pause_output()
{
	m.diverts_output = true;
	if
	:: sees_end -> move_stop()
	:: else ->
		sock.is_abortive = !NO_LINGER;
		m.output = OUTPUT_PAUSED;
		rings_send_message(MOVE_PAUSE, sock.sent, true)
	fi
}

inline send_token()
{
	if
	:: sees_end || !tcp_has_room -> move_stop()
	:: else ->
		kernel_send(TOKEN);
		m.token_was_sent = true;
		m.output = OUTPUT_TOKEN_SENT
	fi
}

inline challenge_at_pause()
{
	if
	:: sock.received > m.peer_pause -> move_stop()
	:: sock.received < m.peer_pause
	:: else ->
		m.diverts_input = true;
		if
		:: !m.peer_knows_stream -> move_stop()
		:: else ->
			m.input = INPUT_AWAITING_TOKEN;
			m.challenge_was_sent = true;
			rings_send_message(MOVE_CHALLENGE, 0, true)
		fi
	fi;
	m.peer_pause = (m.input == INPUT_PAUSE_ANNOUNCED -> m.peer_pause : 0)
}

/* Two of the program's bytes are as long as a token. */
#define cannot_be_token \
	(kernel_unread >= 2 || kernel_unread > 0 && m.phase == RETURNING && pass.is_late)

inline proof_take_token()
{
	if
	:: kernel_unread > 0 && tcp[e]?[TOKEN] ->
		if
		:: TOKEN_NOT_REMOVED
		:: else -> kernel_receive(value)
		fi;
		m.input = INPUT_PROVEN;
		m.has_had_token = true;
		rings_send_message(MOVE_ECHO, 0, true)
	:: m.peer_sent_no_token || sees_end || cannot_be_token ->
		m.input = INPUT_RETURNED;
		m.diverts_input = false;
		move_stop()
	:: else
	fi
}

#define proof_may_pause \
	(m.output == OUTPUT_ON_TCP && (m.has_had_token || e == SERVER && !m.has_had_echo))
#define blocks_clients_proof \
	(m.output == OUTPUT_PROVEN && m.input == INPUT_PAUSE_ANNOUNCED && !m.has_had_token && \
	 2 * rings_room < RING_SIZE)

inline resume_output()
{
	move_resend(true);
	if
	:: m.acked < m.written -> move_stop()
	:: else ->
		m.written = 0;
		m.acked = 0;
		m.token_was_sent = false;
		rings_send_message(MOVE_RESUME, 0, false);
		move_restore_output()
	fi
}

inline proof_advance()
{
	if
	:: m.input == INPUT_PAUSE_ANNOUNCED -> challenge_at_pause()
	:: m.input == INPUT_AWAITING_TOKEN -> proof_take_token()
	:: else
	fi;
	if
	:: m.phase == PROVING && blocks_clients_proof -> resume_output()
	:: else
	fi;
	if
	:: m.phase == PROVING && proof_may_pause -> pause_output()
	:: else
	fi;
	if
	:: m.phase == PROVING && m.output == OUTPUT_PAUSED && m.is_challenged -> send_token()
	:: else
	fi;
	if
	:: m.phase == PROVING && m.input == INPUT_PROVEN && m.output == OUTPUT_PROVEN ->
		m.phase = ON_RDMA
	:: else
	fi
}

/* return.c */

#define knows_resend_offset (m.peer_has_stopped || m.acked >= m.posted || RESENDS_WITHOUT_STOP)

inline return_output()
{
	if
	:: m.output == OUTPUT_ON_TCP || sees_reset -> move_restore_output()
	:: m.output == OUTPUT_TOKEN_SENT || m.output != OUTPUT_RESENDING && !knows_resend_offset ->
		if
		:: m.has_fault -> move_reset()
		:: else
		fi
	:: else ->
		m.output = OUTPUT_RESENDING;
		move_resend(!NO_URGENT_SEND);
		if
		:: m.acked == m.written || is_reset -> move_restore_output()
		:: else
		fi
	fi
}

#define tcp_input_is_in_doubt \
	(!m.peer_has_stopped && !m.has_no_reader && move_is_proven && kernel_unread > 0)

inline return_input()
{
	if
	:: m.input == INPUT_AWAITING_TOKEN -> proof_take_token()
	:: else
	fi;
	if
	:: m.input == INPUT_AWAITING_TOKEN && !(m.has_no_reader && m.has_fault) &&
	   !TOKEN_NOT_AWAITED
	:: tcp_input_is_in_doubt && !m.has_fault && !sees_reset
	:: tcp_input_is_in_doubt && rings_unread > 0 -> move_reset()
	:: else ->
		m.input = INPUT_RETURNED;
		m.diverts_input = false
	fi
}

#define peer_is_informed \
	(m.has_fault || pass.is_delivered || pass.is_late && !m.challenge_was_sent || \
	 PEER_NOT_INFORMED)

inline return_advance()
{
	if
	:: m.input != INPUT_RETURNED -> return_input()
	:: else
	fi;
	if
	:: m.phase == RETURNING && m.output != OUTPUT_RETURNED -> return_output()
	:: else
	fi;
	if
	:: m.input == INPUT_RETURNED && m.output == OUTPUT_RETURNED &&
	   (sees_reset || peer_is_informed) ->
		move[peer].has_all_messages = pass.is_delivered && len(rdma[peer]) > 0;
		move_end()
	:: else
	fi
}

/* progress.c */

inline take_message()
{
	rdma[e]?type, offset, flag;
	m.has_taken_message = true;
	if
	:: type == MOVE_DATA && rings_unread == RING_SIZE -> m.has_fault = true
	:: type == MOVE_DATA ->
		m.receive_ring[m.received % RING_SIZE] = offset;
		m.received++
	:: (type == MOVE_ACK || type == MOVE_STOP) && offset > m.posted -> m.has_fault = true
	:: type == MOVE_ACK -> m.acked = (offset > m.acked -> offset : m.acked)
	:: type == MOVE_STOP ->
		m.acked = (offset > m.acked -> offset : m.acked);
		m.peer_has_stopped = true;
		m.peer_sent_no_token = !flag
	:: type == MOVE_REQUEST_STOP -> m.peer_requests_stop = true
	:: else -> proof_take_message()
	fi
}

inline rings_poll()
{
	do
	:: pass.messages > 0 -> pass.messages--; take_message()
	:: else -> break
	od;
	m.has_all_messages = false;
	if
	:: pass.finds_fault -> m.has_fault = true; drop_messages()
	:: else
	fi
}

#define has_to_read (m.phase == PROVING && m.input < INPUT_AWAITING_TOKEN && kernel_unread > 0)

inline hold_bulk_back()
{
	if
	:: IS_BULK && sock.sent > 0 -> m.diverts_output = !has_to_read
	:: else
	fi
}

inline check_for_stop()
{
	if
	:: m.peer_has_stopped || m.peer_requests_stop -> move_stop()
	:: m.has_fault && (move_unread > 0 || m.acked != m.posted) -> move_reset()
	:: m.has_fault -> move_stop()
	:: m.return_wanted -> m.has_reset_at = true; move_stop()
	:: else
	fi
}

inline advance()
{
	if
	:: m.phase == CONNECTING && (e == CLIENT || m.has_taken_message) ->
		m.phase = PROVING;
		rings_send_ack()
	:: else
	fi;
	if
	:: m.phase <= ON_RDMA -> check_for_stop()
	:: else
	fi;
	if
	:: m.phase == CONNECTING ||
	   m.phase == PROVING && !proof_may_pause && m.output == OUTPUT_ON_TCP ->
		hold_bulk_back()
	:: else
	fi;
	if
	:: m.phase == PROVING -> proof_advance()
	:: else
	fi;
	if
	:: m.phase == RETURNING -> return_advance()
	:: else
	fi
}

inline flush()
{
	if
	:: move_posts_sends -> rings_send_data()
	:: m.phase == DRAINING && move_unread == 0 -> move_end()
	:: else
	fi
}

inline check_tcp()
{
	if
	:: m.phase == ON_RDMA && is_reset -> move_reset()
	:: m.phase < ON_RDMA || m.phase == ON_RDMA && move_unread == 0 -> move_stop()
	:: else
	fi
}

/* With what move_on_tcp_event() and move_on_timer() add to it. */
inline move_progress()
{
	rings_poll();
	advance();
	flush();
	if
	:: pass.checks_tcp && sees_end -> check_tcp()
	:: else
	fi;
	if
	:: m.return_wanted && m.phase == RETURNING -> m.has_reset_at = true
	:: (m.return_wanted || m.has_reset_at) && m.phase == DRAINING -> move_end()
	:: else
	fi;
	c_code { memset(&now.pass, 0, sizeof(now.pass)); }
}

inline move_demand_return()
{
	m.has_reset_at = true;
	move_stop()
}

inline request_stop()
{
	m.has_reason = true;
	rings_send_message(MOVE_REQUEST_STOP, 0, false)
}
