/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes JSON as it goes, on one line. @key is the member's name in an object, and NULL in an array
 * or at the top. A failed write shows in the stream's ferror().
 */
#ifndef EXAMPLES_JSON_H
#define EXAMPLES_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set @out, and zero the rest. */
struct json {
	FILE *out;
	unsigned int depth;
	bool needs_comma;
};

/* Closing the outermost object or array ends the line. */
void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* Takes any bytes: each that is not part of valid UTF-8 becomes U+FFFD. NULL gives null. */
void json_string(struct json *json, const char *key, const char *text);
void json_unsigned(struct json *json, const char *key, uint64_t value);
/* NaN and the infinities give null. Needs the decimal point of the "C" locale. */
void json_number(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

#endif
