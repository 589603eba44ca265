// SPDX-License-Identifier: BSD-2-Clause
/*
 * Parsing the control language. A script first has a dry run on a copy of the topology, so that an
 * error anywhere in it changes nothing.
 */
#include "sim/daemon/control.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Commas and equals signs separate words too, so that an option's value needs no quotes. */
#define BETWEEN_WORDS	 " \t\r,="
#define BETWEEN_COMMANDS ";\n"

static const char *next_word(const struct script *script, size_t *length)
{
	const char *word = script->rest + strspn(script->rest, BETWEEN_WORDS);

	*length = strcspn(word, BETWEEN_WORDS BETWEEN_COMMANDS);
	return word;
}

bool script_at_end(const struct script *script)
{
	size_t length;

	next_word(script, &length);
	return !length;
}

bool script_next_command(struct script *script)
{
	script->rest += strspn(script->rest, BETWEEN_WORDS BETWEEN_COMMANDS);
	return *script->rest;
}

bool script_accept(struct script *script, const char *word)
{
	size_t length;
	const char *next = next_word(script, &length);

	if (length != strlen(word) || strncmp(next, word, length) != 0)
		return false;
	script->rest = next + length;
	return true;
}

int script_fail(struct script *script, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(script->error, SIM_ERROR_SIZE, format, arguments);
	va_end(arguments);
	return -EINVAL;
}

int script_expected(struct script *script, const char *what)
{
	size_t length;
	const char *next = next_word(script, &length);

	if (!length)
		return script_fail(script, "expected %s, but the command ends", what);
	if (length > SIM_MAX_WORD)
		return script_fail(script, "expected %s, not '%.20s...'", what, next);
	return script_fail(script, "expected %s, not '%.*s'", what, (int)length, next);
}

int script_take(struct script *script, const char *what)
{
	size_t length;
	const char *next = next_word(script, &length);

	if (!length || length > SIM_MAX_WORD)
		return script_expected(script, what);
	memcpy(script->word, next, length);
	script->word[length] = '\0';
	script->rest = next + length;
	return 0;
}

bool word_to_number(const char *word, uint32_t least, uint32_t most, uint32_t *number)
{
	char *end;
	const unsigned long long value = strtoull(word, &end, strncmp(word, "0x", 2) ? 10 : 16);

	if (!isdigit((unsigned char)word[0]) || *end || value < least || value > most)
		return false;
	*number = (uint32_t)value;
	return true;
}

int script_take_number(struct script *script, const char *what, uint32_t least, uint32_t most,
		       uint32_t *number)
{
	const int ret = script_take(script, what);

	if (ret || word_to_number(script->word, least, most, number))
		return ret;
	return script_fail(script, "expected %s from %u to %u, not '%s'", what, least, most,
			   script->word);
}

void script_begin_change(const struct script *script)
{
	if (!script->is_dry_run)
		topology_begin_change();
}

void script_end_change(const struct script *script, const struct change *change)
{
	const bool is_seen = change->place.device->present || change->kind == CHANGE_DEVICE_REMOVED;

	if (!script->is_dry_run)
		topology_end_change(is_seen ? change : NULL);
}
