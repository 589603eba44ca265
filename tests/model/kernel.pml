/* SPDX-License-Identifier: BSD-2-Clause */
/* Linux's TCP. A queue holds what was sent and is not read yet, wherever on the way that is. */

#define TOKEN 255
/* Urgent sends go beyond TCP_SIZE. */
#define TCP_QUEUE (3 * LARGEST_SIZE)

typedef Socket {
	byte sent; /* bytes and tokens */
	byte received;
	bit has_fin; /* behind its input */
	bit is_closed;
	bit is_abortive /* SO_LINGER 0 */
}

Socket socket[2];
chan tcp[2] = [TCP_QUEUE] of { byte }; /* to each end */
bit is_reset;
hidden byte value;

#define sock socket[e]
#define tcp_has_room (len(tcp[peer]) < TCP_SIZE)

/* The other end may still read what has arrived, and a FIN that came before. */
inline kernel_reset()
{
	forbid(needless_reset, !has_excuse && !stranger_has_guessed && !has_left_unread(SERVER) &&
			       !has_left_unread(CLIENT));
	is_reset = true
}

inline kernel_send(item)
{
	forbid(overflow, len(tcp[peer]) == TCP_QUEUE);
	sock.sent++;
	if
	:: is_reset
	:: !is_reset && socket[peer].is_closed -> kernel_reset()
	:: else -> tcp[peer]!item
	fi
}

inline kernel_receive(item)
{
	tcp[e]?item;
	sock.received++
}

inline kernel_lose_input()
{
	do
	:: len(tcp[e]) > 0 -> tcp[e]?_
	:: else -> break
	od;
	sock.has_fin = false
}

inline kernel_abort()
{
	kernel_reset();
	kernel_lose_input()
}

inline kernel_shut_down()
{
	socket[peer].has_fin = socket[peer].has_fin || !is_reset
}

/* Of the last descriptor. */
inline kernel_close()
{
	if
	:: sock.is_abortive || len(tcp[e]) > 0 -> kernel_abort()
	:: else -> kernel_shut_down()
	fi;
	sock.is_closed = true
}
