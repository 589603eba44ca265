// SPDX-License-Identifier: BSD-2-Clause
/*
 * Random steps. They depend only on the seed and on a model of the connection, never on a result,
 * and ask only what TCP determines: a step waits for whatever the model says is on its way.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "run.h"

/* What fits the kernel's smallest default buffers, so that a send needs no reader. */
#define MOST_UNREAD (32 * 1024)
#define MOST_BULK   (600 * 1024)
#define MOST_FILL   (1024 * 1024)

/* An endpoint, and the direction that it reads. */
struct input {
	size_t sent;
	size_t received;
	bool ended;
	bool edge_is_due;
	bool is_in_set[EPOLL_SETS];
	bool one_shot_is_spent;
	bool nonblocking;
};

struct script {
	struct run *run;
	unsigned short random[3];
	struct input inputs[SIDES];
	/* Steps that keep the connection on TCP for good are left for the last part. */
	bool allows_final_steps;
	bool may_move;
	bool uses_epoll;
};

static size_t pick(struct script *script, size_t choices)
{
	return (size_t)nrand48(script->random) % choices;
}

/* From 1 to `most`, and as often small as large. */
static size_t pick_size(struct script *script, size_t most)
{
	const size_t scale = (size_t)4 << pick(script, 16);

	return 1 + pick(script, MIN(most, scale));
}

static enum side other(enum side side)
{
	return side == CLIENT ? SERVER : CLIENT;
}

static size_t unread(const struct script *script, enum side side)
{
	return script->inputs[side].sent - script->inputs[side].received;
}

static struct command command_of(enum operation operation, size_t variant, size_t size,
				 size_t offset)
{
	return (struct command){ operation, (int)variant, size, offset, { 0 } };
}

static void finish(struct script *script, enum side side, struct command command)
{
	const bool transfers = command.operation == OP_SEND || command.operation == OP_RECEIVE;
	const int64_t value = finish_command(script->run, side, command);

	record(script->run, side, command, value);
	if (transfers && value != (int64_t)command.size)
		fail_run(script->run, "the transfer is incomplete");
}

static void perform(struct script *script, enum side side, struct command command)
{
	start_command(script->run, side, command);
	finish(script, side, command);
}

static void call(struct script *script, enum side side, enum operation operation, size_t variant)
{
	perform(script, side, command_of(operation, variant, 0, 0));
}

static size_t pick_call(struct script *script, enum side side, size_t first_final, size_t count)
{
	size_t chosen;

	/* stdio gives up at EAGAIN. */
	if (!script->allows_final_steps || script->inputs[side].nonblocking)
		return pick(script, first_final);
	chosen = pick(script, count);
	script->may_move &= chosen < first_final;
	return chosen;
}

static struct command next_send(struct script *script, enum side side, size_t size)
{
	struct input *peer = &script->inputs[other(side)];
	const size_t chosen = pick_call(script, side, FIRST_FINAL_SEND, SEND_CALLS);

	peer->sent += size;
	peer->edge_is_due = true;
	return command_of(OP_SEND, chosen, size, peer->sent - size);
}

static void receive(struct script *script, enum side side, size_t size)
{
	struct input *input = &script->inputs[side];
	const size_t chosen = pick_call(script, side, FIRST_FINAL_RECEIVE, RECEIVE_CALLS);

	perform(script, side, command_of(OP_RECEIVE, chosen, size, input->received));
	input->received += size;
}

static void drain(struct script *script, enum side side)
{
	if (unread(script, side))
		receive(script, side, unread(script, side));
}

static bool can_send(const struct script *script, enum side side)
{
	return !script->inputs[other(side)].ended;
}

static void step_send(struct script *script, enum side side)
{
	const size_t room = MOST_UNREAD - unread(script, other(side));

	if (!can_send(script, side))
		call(script, side, OP_SEND_ONCE, 0);
	else if (room)
		perform(script, side, next_send(script, side, pick_size(script, room)));
}

static void step_receive(struct script *script, enum side side)
{
	if (unread(script, side)) {
		receive(script, side, pick_size(script, unread(script, side)));
		return;
	}
	if (script->inputs[side].ended)
		perform(script, side, command_of(OP_WAIT, WAIT_SELECT, POLLIN, 0));
	call(script, side, OP_RECEIVE_ONCE, MSG_DONTWAIT | (pick(script, 2) ? MSG_PEEK : 0));
}

static void step_count(struct script *script, enum side side)
{
	perform(script, side, command_of(OP_COUNT_UNREAD, 0, unread(script, side), 0));
}

/* Adds the socket to the set, or arms it again. */
static void watch(struct script *script, enum side side, enum wait_call set)
{
	struct input *input = &script->inputs[side];
	const size_t operation = input->is_in_set[set] ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

	perform(script, side, command_of(OP_CONTROL_SET, set, operation, 0));
	input->is_in_set[set] = true;
	input->edge_is_due |= set == WAIT_EDGE;
	input->one_shot_is_spent &= set != WAIT_ONE_SHOT;
}

static void step_leave_set(struct script *script, enum side side)
{
	const enum wait_call set = pick(script, EPOLL_SETS);

	if (script->inputs[side].is_in_set[set])
		perform(script, side, command_of(OP_CONTROL_SET, set, EPOLL_CTL_DEL, 0));
	script->inputs[side].is_in_set[set] = false;
}

static void step_wait(struct script *script, enum side side)
{
	struct input *input = &script->inputs[side];
	const enum wait_call first = script->uses_epoll ? 0 : EPOLL_SETS;
	const enum wait_call chosen = first + pick(script, WAIT_CALLS - first);
	size_t awaited = unread(script, side) || input->ended ? POLLIN : 0;

	if (chosen < EPOLL_SETS &&
	    (!input->is_in_set[chosen] || !pick(script, chosen == WAIT_ONE_SHOT ? 2 : 8)))
		watch(script, side, chosen);
	if (chosen == WAIT_POLL) {
		awaited |= POLLOUT | (input->ended ? POLLRDHUP : 0);
	} else if (chosen == WAIT_EDGE) {
		/* Data that came in several packets may or may not give a further edge. */
		if (awaited && !input->edge_is_due)
			return;
		input->edge_is_due = false;
	} else if (chosen == WAIT_ONE_SHOT) {
		awaited = input->one_shot_is_spent ? 0 : awaited;
		input->one_shot_is_spent |= awaited != 0;
	}
	perform(script, side, command_of(OP_WAIT, chosen, awaited, 0));
}

static void step_toggle_blocking(struct script *script, enum side side)
{
	script->inputs[side].nonblocking ^= true;
	call(script, side, OP_SET_NONBLOCKING, script->inputs[side].nonblocking);
}

static void step_copy(struct script *script, enum side side)
{
	call(script, side, OP_COPY, pick(script, COPY_CALLS));
}

static void step_return(struct script *script, enum side side)
{
	call(script, side, OP_FORCE_RETURN,
	     pick_call(script, side, FIRST_FINAL_RETURN, RETURN_CALLS));
}

static void step_fork(struct script *script, enum side side)
{
	/* A connection stays on TCP once a child has used it from its parent's epoll sets. */
	const enum fork_kind kind =
		script->uses_epoll ? pick_call(script, side, FIRST_USE_BY_CHILD, FORK_KINDS)
				   : pick(script, FORK_KINDS);

	perform(script, side, command_of(OP_FORK, kind, 1, 0));
	if (kind != FORK_CHILD_BORROWS)
		return;
	if (unread(script, side))
		receive(script, side, pick_size(script, unread(script, side)));
	else if (can_send(script, side) && unread(script, other(side)) < MOST_UNREAD)
		step_send(script, side);
	else
		step_count(script, side);
}

/* The reader is disturbed while the sender is in the middle of its call. */
static void step_bulk(struct script *script, enum side side)
{
	const enum side reader = other(side);
	struct command sending;

	if (!can_send(script, side))
		return;
	sending = next_send(script, side, MOST_UNREAD + pick(script, MOST_BULK));
	start_command(script->run, side, sending);
	receive(script, reader, 1 + pick(script, unread(script, reader) - 1));
	if (pick(script, 2))
		(pick(script, 3) ? step_return : step_fork)(script, reader);
	drain(script, reader);
	finish(script, side, sending);
}

/* Bytes whose number TCP does not determine. They are checked, but are in no transcript. */
static void take_extra(struct script *script, enum side side, int64_t size)
{
	const struct command command = command_of(OP_RECEIVE, RECEIVE_READ, (size_t)size, 0);
	const int64_t right = size < 0 ? 0 : ask(script->run, side, command);

	if (right != size)
		fail_run(script->run, "%lld of %lld extra bytes are right", (long long)right,
			 (long long)size);
}

/* A return while every buffer is full. */
static void step_fill(struct script *script, enum side side)
{
	int64_t size;

	if (!can_send(script, side))
		return;
	drain(script, other(side));
	size = ask(script->run, side, command_of(OP_FILL, 0, MOST_FILL, 0));
	script->run->has_unread_data = true;
	step_return(script, pick(script, SIDES));
	take_extra(script, other(side), size);
}

static bool exchange_avoids_tcp(struct script *script)
{
	struct run *run = script->run;
	const int64_t before = run->tcp_bytes[CLIENT] + run->tcp_bytes[SERVER];

	for (enum side side = 0; side < SIDES; side++)
		take_extra(script, other(side),
			   ask(run, side, command_of(OP_SEND, SEND_WRITE, 9, 0)));
	return run->tcp_bytes[CLIENT] + run->tcp_bytes[SERVER] == before;
}

/* Moves also happen by themselves, in any step. This one waits for the proof. */
static void step_move(struct script *script, enum side side)
{
	struct run *run = script->run;

	if (!script->may_move)
		return;
	(void)side;
	for (enum side each = 0; each < SIDES; each++) {
		drain(script, each);
		if (script->inputs[each].is_in_set[WAIT_ONE_SHOT])
			watch(script, each, WAIT_ONE_SHOT);
	}
	run->has_unread_data = false;
	if (!run->preloaded || !script->may_move)
		return;
	for (int waited_ms = 0; !exchange_avoids_tcp(script); waited_ms++) {
		if (waited_ms == WAIT_LIMIT_MS / 2)
			fail_run(run, "the connection does not move to RDMA");
		/* As a program does that uses one. The library cannot ask whether it has fired. */
		for (enum side each = 0; each < SIDES; each++) {
			if (script->inputs[each].is_in_set[WAIT_ONE_SHOT])
				ask(run, each,
				    command_of(OP_CONTROL_SET, WAIT_ONE_SHOT, EPOLL_CTL_MOD, 0));
		}
		usleep(1000);
	}
	run->totals.moves += !run->on_rdma;
	run->on_rdma = true;
}

static void step_urgent(struct script *script, enum side side)
{
	const enum side reader = other(side);

	if (!can_send(script, side))
		return;
	call(script, side, OP_SEND_ONCE, MSG_OOB);
	step_count(script, reader);
	perform(script, reader,
		command_of(OP_WAIT, WAIT_POLL, POLLPRI | (unread(script, reader) ? POLLIN : 0), 0));
	call(script, reader, OP_RECEIVE_ONCE, MSG_OOB);
	drain(script, reader);
	call(script, reader, OP_AT_MARK, 0);
	/* Only an ordinary read passes the mark: splice() stops there. */
	call(script, side, OP_SEND_ONCE, 0);
	perform(script, reader, command_of(OP_WAIT, WAIT_SELECT, POLLIN, 0));
	call(script, reader, OP_RECEIVE_ONCE, 0);
}

static void step_exec(struct script *script, enum side side)
{
	call(script, side, OP_EXEC, pick(script, EXEC_KINDS));
}

static void step_pass(struct script *script, enum side side)
{
	call(script, side, OP_PASS, 0);
	start_endpoint(script->run, side);
	call(script, side, OP_TAKE, 0);
	memset(script->inputs[side].is_in_set, false, sizeof(script->inputs[side].is_in_set));
}

static void step_shutdown(struct script *script, enum side side)
{
	if (!can_send(script, side))
		return;
	call(script, side, OP_SHUTDOWN, 0);
	script->inputs[other(side)].ended = true;
	script->inputs[other(side)].edge_is_due = true;
}

static const struct step {
	void (*take)(struct script *script, enum side side);
	size_t weight;
	bool is_final;
} steps[] = {
	{ step_send, 30, false },   { step_receive, 18, false }, { step_wait, 20, false },
	{ step_count, 4, false },   { step_copy, 2, false },	 { step_toggle_blocking, 2, false },
	{ step_return, 6, false },  { step_fork, 3, false },	 { step_bulk, 2, false },
	{ step_fill, 1, false },    { step_move, 10, false },	 { step_leave_set, 3, false },
	{ step_urgent, 4, true },   { step_exec, 5, true },	 { step_pass, 4, true },
	{ step_shutdown, 4, true },
};

static void take_step(struct script *script)
{
	const struct step *step = NULL;
	size_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (steps[i].is_final && !script->allows_final_steps)
			continue;
		total += steps[i].weight;
		if (pick(script, total) < steps[i].weight)
			step = &steps[i];
	}
	script->run->has_unread_data = unread(script, CLIENT) || unread(script, SERVER);
	script->may_move &= !step->is_final;
	step->take(script, pick(script, SIDES));
}

static void connect_ends(struct script *script)
{
	const size_t kind = pick(script, 3);
	union address address = kind ? fabric_address(FIRST_DEVICE, kind == 1 ? AF_INET : AF_INET6)
				     : parse_address("127.0.0.1", 0);
	struct command command = { .operation = OP_LISTEN, .address = address.storage };
	const int64_t port = ask(script->run, SERVER, command);

	if (port < 0)
		fail_run(script->run, "listen: %s", strerror((int)-port));
	address = with_port(&address.sa, (uint16_t)port);
	command = (struct command){ .operation = OP_CONNECT, .address = address.storage };
	/*
	 * connect() may choose a port that an earlier connect() has left in TIME_WAIT, and a plain
	 * client's would then prevent the move. It avoids ports that were bound.
	 */
	command.variant = !pick(script, 4) || !script->run->preloaded;
	if (ask(script->run, CLIENT, command))
		fail_run(script->run, "the client cannot connect");
	call(script, SERVER, OP_ACCEPT, 0);
}

/* The peer reads what was sent, and then the end of the stream or a reset. */
static void end_connection(struct script *script, enum side side)
{
	const enum side peer = other(side);
	const bool resets = can_send(script, side) && can_send(script, peer) && !pick(script, 3);

	if (script->inputs[peer].nonblocking)
		step_toggle_blocking(script, peer);
	if (resets) {
		/* A reset may destroy what the peer has not read. */
		drain(script, peer);
		step_count(script, side);
		call(script, side, OP_END,
		     unread(script, side) ? pick(script, CLEAN_ENDS) : END_ABORT);
	} else {
		drain(script, side);
		call(script, side, OP_END, pick(script, CLEAN_ENDS));
		drain(script, peer);
	}
	call(script, peer, OP_RECEIVE_ONCE, 0);
	call(script, peer, resets ? OP_SEND_ONCE : OP_RECEIVE_ONCE, 0);
}

void play_script(struct run *run, int count)
{
	struct script script = { .run = run, .may_move = true };
	const uint64_t mixed = (run->seed + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 16;
	int final_steps;

	for (int i = 0; i < 3; i++)
		script.random[i] = (unsigned short)(mixed >> 16 * i);
	final_steps = pick(&script, 3) ? count / 4 : 0;
	script.uses_epoll = pick(&script, 3);
	connect_ends(&script);
	for (int i = final_steps; i < count; i++)
		take_step(&script);

	/* The first final step, or the end, finds the connection on RDMA with unread data. */
	step_move(&script, CLIENT);
	step_send(&script, CLIENT);
	step_send(&script, SERVER);
	script.allows_final_steps = final_steps;
	for (int i = 0; i < final_steps; i++)
		take_step(&script);
	end_connection(&script, pick(&script, SIDES));
}
