/* SPDX-License-Identifier: BSD-2-Clause */
/* The edge of the library for calls on an id, whose trace lines show the id's addresses. */
#ifndef CM_ID_CALL_H
#define CM_ID_CALL_H

#include "cm/id/id.h"
#include "common/api.h"

void call_trace(const char *call, struct id *pinned, int ret);

/* As api_result(). The id may be NULL, and may be destroyed by the time that `expression` ends. */
#define id_result(the_id, expression)                           \
	__extension__({                                         \
		struct id *const subject = (the_id);            \
		const bool traced = trace_enabled(TRACE_ERROR); \
		int outcome;                                    \
                                                                \
		if (traced && subject)                          \
			id_pin(subject);                        \
		outcome = (expression);                         \
		if (traced)                                     \
			call_trace(__func__, subject, outcome); \
		api_errno(outcome);                             \
	})

#endif
