/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts what verbs report into words that do not change from run to run. */
#ifndef DESCRIBE_H
#define DESCRIBE_H

#include "fixture.h"

#define TEXT_SIZE 512

/* What does not fit is cut off. */
struct text {
	char chars[TEXT_SIZE];
	size_t length;
};

void append(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Each returns false at once if there is nothing to take. */
bool take_completion(struct end *end, struct text *text);
bool take_event(struct end *end, struct text *text);
bool take_notification(struct end *end, struct text *text);

const char *state_name(const struct end *end);

#endif
