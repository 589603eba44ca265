// SPDX-License-Identifier: BSD-2-Clause
/* Carrying CM messages over the links. On a perfect link a message is a direct call. */
#include "sim/daemon/cm/internal.h"

#include <stdlib.h>
#include <sys/param.h>

#include "sim/daemon/links.h"

static int64_t last_arrivals[SIM_MAX_HOSTS][SIM_MAX_HOSTS];

static struct id_ref refer_to(const struct cm_id *id)
{
	return id ? (struct id_ref){ id->handle, id->serial } : (struct id_ref){ 0 };
}

static struct cm_id *follow(struct id_ref ref)
{
	struct cm_id *id = id_at(ref.handle);

	return id && id->serial == ref.serial && id->stage != STAGE_REMOVED ? id : NULL;
}

struct cm_id *message_sender(const struct cm_message *message)
{
	return follow(refer_to(&message->sender));
}

struct cm_message message_from(const struct cm_id *id, enum mad_kind kind, unsigned int reason,
			       const void *data, size_t size)
{
	struct cm_message message = { .from = id->place,
				      .to = id->remote,
				      .is_lost = !exchange_reaches_peer(id),
				      .receiver = refer_to(id->peer),
				      .sender = *id,
				      .reason = reason };

	if (data)
		memcpy(message.data, data, size);
	/* The capture of an answer needs the peer's number, and the peer may be gone by then. */
	if (id->peer)
		message.sender.theirs.psn = id->peer->own.psn;
	message.sender.peer = NULL;
	mad_capture(id, kind, reason, data);
	return message;
}

struct cm_message message_answering(const struct cm_message *asking, enum mad_kind kind,
				    unsigned int reason)
{
	mad_capture_answer(&asking->sender, kind, reason);
	return (struct cm_message){ .from = asking->to,
				    .to = asking->from,
				    .receiver = refer_to(&asking->sender),
				    .reason = reason };
}

static void end_transit(struct timer *timer)
{
	struct cm_message *message = container_of(timer, struct cm_message, timer);

	if (network_port_works(message->to) && !links_obstacle(message->from, message->to))
		message->arrive(follow(message->receiver), message);
	free(message);
}

void message_send(const struct cm_message *message, message_handler *arrive, const char *cause)
{
	int64_t delay_ns = message->is_lost ? NEVER : links_send_mad(message->from, message->to);
	int64_t *last_due;
	struct cm_message at_once;
	struct cm_message *sent;

	if (delay_ns == NEVER)
		return;
	/* Once a link's latency is lowered, a message must still wait for those before it. */
	last_due = &last_arrivals[message->from.device->host][message->to.device->host];
	if (delay_ns || *last_due) {
		const int64_t now = clock_now_ns();

		*last_due = MAX(*last_due, now + delay_ns);
		delay_ns = *last_due - now;
	}
	/* Without memory the message is lost, as in the kernel. */
	sent = delay_ns ? malloc(sizeof(*sent)) : &at_once;
	if (!sent)
		return;
	*sent = *message;
	sent->arrive = arrive;
	sent->cause = cause;
	sent->timer.expired = end_transit;
	if (delay_ns)
		timer_start_at(&sent->timer, *last_due);
	else
		arrive(follow(sent->receiver), sent);
}

int64_t message_round_trip(struct sim_port_ref from, struct sim_port_ref to)
{
	int64_t there;
	int64_t back;

	if (!to.device || to.device->host == from.device->host)
		return 0;
	there = links_send_mad(from, to);
	back = there == NEVER ? NEVER : links_send_mad(to, from);
	return back == NEVER ? NEVER : there + back;
}
