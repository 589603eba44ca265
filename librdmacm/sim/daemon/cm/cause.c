// SPDX-License-Identifier: BSD-2-Clause
/* Why a command failed. The text goes back to the caller, whose trace shows it. */
#include "sim/daemon/cm/channel.h"

#include <stdarg.h>
#include <stdio.h>

#include "sim/common/cm_protocol.h"

static char *collected;

void cause_collect_in(char *text)
{
	collected = text;
}

void cause_set(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(collected, SIM_CM_CAUSE_SIZE, format, arguments);
	va_end(arguments);
}
