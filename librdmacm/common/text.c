// SPDX-License-Identifier: BSD-2-Clause
#include "common/text.h"

#include <string.h>

#define SPACE " \t\r\n"
#define BOM   "\xef\xbb\xbf"

static const char *skip_lead(const char *text)
{
	if (!strncmp(text, BOM, strlen(BOM)))
		text += strlen(BOM);
	return text + strspn(text, SPACE);
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, SPACE)];
}

/* Not tolower(), whose answer for 'I' depends on the program's locale. */
static char ascii_lower(char letter)
{
	return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

bool text_is_word(const char *text, const char *word)
{
	for (text = skip_lead(text); *word; text++, word++)
		if (ascii_lower(*text) != *word)
			return false;
	return is_blank(text);
}

bool text_starts_with(const char *text, const char *start)
{
	for (; *start; text++, start++)
		if (ascii_lower(*text) != ascii_lower(*start))
			return false;
	return true;
}

bool text_to_number(const char *text, uint32_t max, uint32_t *number)
{
	const char *digits = skip_lead(text);
	const size_t count = strspn(digits, "0123456789");
	uint64_t value = 0;

	for (size_t i = 0; i < count && value <= max; i++)
		value = value * 10 + (uint64_t)(digits[i] - '0');
	if (!count || value > max || !is_blank(digits + count))
		return false;
	*number = (uint32_t)value;
	return true;
}
