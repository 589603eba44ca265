// SPDX-License-Identifier: BSD-2-Clause
#include "common/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n"
#define BOM   "\xef\xbb\xbf"

size_t text_bom_length(const char *text)
{
	return strncmp(text, BOM, strlen(BOM)) ? 0 : strlen(BOM);
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, SPACE)];
}

/* Not strncasecmp(), whose answer for 'I' depends on the program's locale. */
static char ascii_lower(char letter)
{
	return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

bool text_starts_with(const char *text, const char *start)
{
	for (; *start; text++, start++)
		if (ascii_lower(*text) != ascii_lower(*start))
			return false;
	return true;
}

bool text_is_word(const char *text, const char *word)
{
	text += text_bom_length(text);
	text += strspn(text, SPACE);
	return text_starts_with(text, word) && is_blank(text + strlen(word));
}

bool text_to_number(const char *text, uint32_t max, uint32_t *number)
{
	const int error = errno;
	const char *digits = text + text_bom_length(text);
	char *end;
	const unsigned long long value = strtoull(digits, &end, 10);

	errno = error;
	/* strtoull() would also take a sign, and gives its highest value on overflow. */
	if (end == digits || strpbrk(text, "+-") || value > max || !is_blank(end))
		return false;
	*number = (uint32_t)value;
	return true;
}
