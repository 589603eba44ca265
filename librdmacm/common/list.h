/* SPDX-License-Identifier: BSD-2-Clause */
/* Doubly linked lists whose nodes lie in their members. All zeros is an empty list. */
#ifndef COMMON_LIST_H
#define COMMON_LIST_H

#include "common/macros.h"

struct list_node {
	struct list_node *next;
	struct list_node *previous;
};

struct list {
	struct list_node *first;
	struct list_node *last;
};

static inline void *list_member(struct list_node *node, size_t offset)
{
	return node ? (char *)node - offset : NULL;
}

/* The struct that holds `node` as its `member`, or NULL if `node` is NULL. */
#define list_entry(node, type, member) ((type *)list_member(node, offsetof(type, member)))

/* `each` is a pointer to the members' type. The body must not remove it. */
#define list_for_each(each, list, member)                                             \
	for ((each) = list_entry((list)->first, __typeof__(*(each)), member); (each); \
	     (each) = list_entry((each)->member.next, __typeof__(*(each)), member))

/* The same for a body that may remove or free `each`. `following` is a second such pointer. */
#define list_for_each_safe(each, following, list, member)                                        \
	for ((each) = list_entry((list)->first, __typeof__(*(each)), member);                    \
	     (each) &&                                                                           \
	     ((following) = list_entry((each)->member.next, __typeof__(*(each)), member), true); \
	     (each) = (following))

static inline bool list_is_empty(const struct list *list)
{
	return !list->first;
}

/* A NULL `previous` puts the node at the front. */
static inline void list_insert_after(struct list *list, struct list_node *previous,
				     struct list_node *node)
{
	*node = (struct list_node){ previous ? previous->next : list->first, previous };
	*(previous ? &previous->next : &list->first) = node;
	*(node->next ? &node->next->previous : &list->last) = node;
}

static inline void list_prepend(struct list *list, struct list_node *node)
{
	list_insert_after(list, NULL, node);
}

static inline void list_append(struct list *list, struct list_node *node)
{
	list_insert_after(list, list->last, node);
}

static inline void list_remove(struct list *list, struct list_node *node)
{
	*(node->previous ? &node->previous->next : &list->first) = node->next;
	*(node->next ? &node->next->previous : &list->last) = node->previous;
}

/* Removes and returns the first node, or returns NULL if the list is empty. */
static inline struct list_node *list_pop(struct list *list)
{
	struct list_node *node = list->first;

	if (!node)
		return NULL;
	list->first = node->next;
	*(node->next ? &node->next->previous : &list->last) = NULL;
	return node;
}

#endif
