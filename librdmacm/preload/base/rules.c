// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/rules.h"

#include <infiniband/ib.h>
#include <netinet/in.h>
#include <string.h>

#include "common/macros.h"
#include "common/text.h"
#include "common/trace.h"

#define SPACE " \t\r\v\f"

enum {
	WORDS = 4
};

/* The kinds of socket are numbered 2 * family + type, and a word selects some of them. */
enum {
	INET = 0x03,
	INET6 = 0x0c,
	IB = 0x30,
	STREAM = 0x15,
	DGRAM = 0x2a,
	EVERY = 0x3f,
};

struct choice {
	const char *word;
	uint32_t kinds;
};

static const struct choice domains[] = {
	{ "inet", INET },      { "af_inet", INET },   { "pf_inet", INET }, { "inet6", INET6 },
	{ "af_inet6", INET6 }, { "pf_inet6", INET6 }, { "ib", IB },	   { "af_ib", IB },
	{ "pf_ib", IB },       { NULL, 0 },
};
static const struct choice types[] = {
	{ "stream", STREAM }, { "sock_stream", STREAM },
	{ "dgram", DGRAM },   { "sock_dgram", DGRAM },
	{ NULL, 0 },
};
static const struct choice protocols[] = {
	{ "tcp", STREAM }, { "ipproto_tcp", STREAM }, { "udp", DGRAM }, { "ipproto_udp", DGRAM },
	{ NULL, 0 },
};

/* Returns the kinds of socket that the word selects, or 0 for an unknown word. */
static uint32_t choose(const struct choice *choices, const char *word)
{
	while (choices->word && !text_is_word(word, choices->word))
		choices++;
	return text_is_word(word, "*") ? EVERY : choices->kinds;
}

/* Returns what is wrong with the line, or NULL. */
static const char *take_line(struct rules *rules, char *line, const char *program)
{
	char *words[WORDS];
	size_t count = 0;
	uint32_t kinds[WORDS - 1];
	char *rest;

	for (char *word = strtok_r(line, SPACE, &rest); word && *word != '#';
	     word = strtok_r(NULL, SPACE, &rest))
		if (count++ < WORDS)
			words[count - 1] = word;
	if (count != WORDS)
		return count ? "it needs four words: program, domain, type and protocol" : NULL;
	kinds[0] = choose(domains, words[1]);
	kinds[1] = choose(types, words[2]);
	kinds[2] = choose(protocols, words[3]);
	if (!kinds[0])
		return "the domain is not INET, INET6, IB or *";
	if (!kinds[1])
		return "the type is not STREAM, DGRAM or *";
	if (!kinds[2])
		return "the protocol is not TCP, UDP or *";

	rules->any = true;
	if (!strcmp(words[0], "*") || text_starts_with(program, words[0]))
		rules->matches |= kinds[0] & kinds[1] & kinds[2];
	return NULL;
}

struct rules rules_parse(char *text, const char *program, const char *directory)
{
	struct rules rules = { 0 };

	text += text_bom_length(text);
	for (unsigned int number = 1; *text; number++) {
		char *line = text;
		const char *fault;

		text += strcspn(text, "\r\n");
		if (text[0] == '\r' && text[1] == '\n')
			*text++ = '\0';
		if (*text)
			*text++ = '\0';
		fault = take_line(&rules, line, program);
		if (fault)
			trace_error(NULL, "line %u of %s/preload_config is skipped: %s", number,
				    directory, fault);
	}
	return rules;
}

bool rules_allow(const struct rules *rules, int family, int type, int protocol)
{
	uint32_t kind = family == AF_INET ? INET : 0;

	kind |= family == AF_INET6 ? INET6 : 0;
	kind |= family == AF_IB ? IB : 0;
	if (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
		return kind & STREAM & (rules->any ? rules->matches : EVERY);
	if (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP))
		return kind & DGRAM & rules->matches;
	return false;
}
