/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses short values as people write them: in any letter case, amid white space, behind a BOM. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the UTF-8 byte order mark with which the text starts, or 0. */
size_t text_bom_length(const char *text);

bool text_is_word(const char *text, const char *word);

bool text_starts_with(const char *text, const char *start);

/* Fails for anything but decimal digits that are worth at most `max`. */
bool text_to_number(const char *text, uint32_t max, uint32_t *number);

#endif
