/* SPDX-License-Identifier: BSD-2-Clause */
/* Nothing is sent yet. */
#include "sim/verbs/engine.h"
#include "sim/verbs/operations.h"
#include "sim/verbs/requester.h"
int engine_start(void)
{
	return 0;
}
void engine_drain(void)
{
}
void engine_after_posting(const struct qp *qp)
{
	(void)qp;
}
void engine_poll(void)
{
}
void engine_expect_sleep(void)
{
}
bool engine_can_wait(void)
{
	return false;
}
int engine_wait(struct event_queue *queue)
{
	return event_queue_wait(queue);
}
void requester_run(struct qp *qp)
{
	(void)qp;
}
