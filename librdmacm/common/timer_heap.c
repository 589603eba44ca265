// SPDX-License-Identifier: BSD-2-Clause
#include "common/timer_heap.h"

#include <stddef.h>

static bool is_earlier(const struct timer *a, const struct timer *b)
{
	return a->due != b->due ? a->due < b->due : a->order < b->order;
}

/* Joins two heaps, either of which may be empty, and returns the root. */
static struct timer *meld(struct timer *a, struct timer *b)
{
	struct timer *root = !b || (a && is_earlier(a, b)) ? a : b;
	struct timer *other = root == a ? b : a;

	if (!root)
		return NULL;
	root->sibling = root->previous = NULL;
	if (!other)
		return root;
	other->sibling = root->child;
	other->previous = root;
	if (root->child)
		root->child->previous = other;
	root->child = other;
	return root;
}

/* Joins siblings in pairs, and then the pairs, which keeps removal logarithmic on average. */
static struct timer *meld_siblings(struct timer *timer)
{
	struct timer *pairs = NULL;
	struct timer *root = NULL;

	while (timer) {
		struct timer *second = timer->sibling;
		struct timer *rest = second ? second->sibling : NULL;
		struct timer *pair = meld(timer, second);

		pair->sibling = pairs;
		pairs = pair;
		timer = rest;
	}
	while (pairs) {
		struct timer *rest = pairs->sibling;

		root = meld(root, pairs);
		pairs = rest;
	}
	return root;
}

void timer_heap_remove(struct timer_heap *heap, struct timer *timer)
{
	if (!timer_is_running(timer))
		return;
	if (timer->sibling)
		timer->sibling->previous = timer->previous;
	if (!timer->previous)
		heap->first = NULL;
	else if (timer->previous->child == timer)
		timer->previous->child = timer->sibling;
	else
		timer->previous->sibling = timer->sibling;
	heap->first = meld(heap->first, meld_siblings(timer->child));
	*timer = (struct timer){ .expired = timer->expired, .due = timer->due };
}

void timer_heap_add(struct timer_heap *heap, struct timer *timer, int64_t due)
{
	timer_heap_remove(heap, timer);
	timer->due = due;
	timer->order = ++heap->last_order;
	heap->first = meld(heap->first, timer);
}
