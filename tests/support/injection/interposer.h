/* SPDX-License-Identifier: BSD-2-Clause */
/* What the interposer's own files share. */
#ifndef TEST_INTERPOSER_H
#define TEST_INTERPOSER_H

#include "injection.h"

/* The errno with which this call is to fail, or 0. */
int planned_error(int call);
/* Leaves errno alone. */
void log_call(int call, bool succeeded);
/* The definition that the executable's own hides. Ends the program if there is none. */
void *next_symbol(const char *name);

void reset_hooks(void);
void reset_verbs(void);

#endif
