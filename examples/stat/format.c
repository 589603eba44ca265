// SPDX-License-Identifier: BSD-2-Clause
/* Text that several output formats share. */
#include <stdio.h>

#include "../address.h"
#include "sample.h"

struct escaped escape(const char *text, bool keeps_blanks)
{
	struct escaped escaped = { "" };
	size_t used = 0;

	for (; *text && used + sizeof("\\xNN") <= sizeof(escaped.text); text++) {
		const unsigned char byte = (unsigned char)*text;
		const bool is_plain = (byte > ' ' && byte <= '~' && byte != '\\' && byte != '"') ||
				      (byte == ' ' && keeps_blanks);

		used += (size_t)sprintf(escaped.text + used, is_plain ? "%c" : "\\x%02x", byte);
	}
	return escaped;
}

bool endpoint_exists(const union sockaddr_any *address)
{
	const sa_family_t family = address->sa.sa_family;

	return (family == AF_INET || family == AF_INET6 || family == AF_IB) &&
	       (family == AF_IB || address_port(&address->sa));
}

struct endpoint_text endpoint_format(const union sockaddr_any *address)
{
	struct endpoint_text text = { "*" };

	if (endpoint_exists(address))
		snprintf(text.text, sizeof(text.text),
			 address->sa.sa_family == AF_INET ? "%s:%u" : "[%s]:%u",
			 address_host(&address->sa).text, address_port(&address->sa));
	return text;
}
