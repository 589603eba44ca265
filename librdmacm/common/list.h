/* SPDX-License-Identifier: BSD-2-Clause */
/* Doubly linked lists whose links lie in their members. All zeros is an empty list. */
#ifndef COMMON_LIST_H
#define COMMON_LIST_H

#include "common/macros.h"

struct link {
	struct link *next;
	struct link *previous;
};

struct list {
	struct link *first;
	struct link *last;
};

static inline void *list_member(struct link *link, size_t offset)
{
	return link ? (char *)link - offset : NULL;
}

/* What holds `link` as its `member`, or NULL for no link. */
#define LINKED(link, type, member) ((type *)list_member(link, offsetof(type, member)))

static inline void list_append(struct list *list, struct link *link)
{
	*link = (struct link){ .previous = list->last };
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
}

static inline void list_remove(struct list *list, struct link *link)
{
	*(link->previous ? &link->previous->next : &list->first) = link->next;
	*(link->next ? &link->next->previous : &list->last) = link->previous;
}

#endif
