// SPDX-License-Identifier: BSD-2-Clause
#include "json.h"

#include <inttypes.h>
#include <math.h>

#define REPLACEMENT_CHARACTER 0xfffd

/* Takes one character off @text, or one byte if no valid character starts there. */
static uint32_t take_character(const unsigned char **text)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (*text)++;
	const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7fU >> length);

	if (bytes[0] < 0x80)
		return bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return REPLACEMENT_CHARACTER;
	for (size_t i = 1; i < length; i++) {
		/* This stops at the terminator too. */
		if ((bytes[i] & 0xc0) != 0x80)
			return REPLACEMENT_CHARACTER;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	/* Overlong forms and UTF-16's surrogates are not UTF-8. */
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return REPLACEMENT_CHARACTER;
	*text = bytes + length;
	return code;
}

static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

static void put_quoted(FILE *out, const char *text)
{
	const unsigned char *next = (const unsigned char *)text;

	fputc('"', out);
	while (*next) {
		const unsigned char *start = next;
		const uint32_t code = take_character(&next);

		if (code == '"' || code == '\\')
			fprintf(out, "\\%c", *start);
		else if (is_control(code) || code == REPLACEMENT_CHARACTER)
			fprintf(out, "\\u%04" PRIx32, code);
		else
			fwrite(start, 1, next - start, out);
	}
	fputc('"', out);
}

/* Writes what precedes a value, and returns the stream for it. */
static FILE *begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		fputc(',', json->out);
	json->needs_comma = true;
	if (key) {
		put_quoted(json->out, key);
		fputc(':', json->out);
	}
	return json->out;
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
	fputc(bracket, begin_value(json, key));
	json->needs_comma = false;
	json->depth++;
}

static void close_bracket(struct json *json, char bracket)
{
	fputc(bracket, json->out);
	json->needs_comma = --json->depth;
	if (!json->depth)
		fputc('\n', json->out);
}

void json_open_object(struct json *json, const char *key)
{
	open_bracket(json, key, '{');
}

void json_close_object(struct json *json)
{
	close_bracket(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
	open_bracket(json, key, '[');
}

void json_close_array(struct json *json)
{
	close_bracket(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	if (text)
		put_quoted(begin_value(json, key), text);
	else
		json_null(json, key);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	fprintf(begin_value(json, key), "%" PRIu64, value);
}

void json_number(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		fprintf(begin_value(json, key), "%.15g", value);
	else
		json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value)
{
	fputs(value ? "true" : "false", begin_value(json, key));
}

void json_null(struct json *json, const char *key)
{
	fputs("null", begin_value(json, key));
}
