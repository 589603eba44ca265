// SPDX-License-Identifier: BSD-2-Clause
/* The control commands `link`, `partition` and `heal`. */
#include "sim/daemon/links.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "common/macros.h"

#define ANY_HOST  UINT_MAX
#define UNCHANGED UINT64_MAX

enum property {
	LATENCY,
	JITTER,
	BANDWIDTH,
	LOSS,
	PARTITION,
	PROPERTIES
};

struct unit {
	const char *suffix;
	double factor;
};

/* Each list ends with its smallest unit, and then a NULL. */
static const struct unit times[] = {
	{ "s", 1e9 }, { "ms", 1e6 }, { "us", 1e3 }, { "ns", 1 }, { 0 }
};
static const struct unit rates[] = { { "gbit", 1e9 }, { "mbit", 1e6 }, { "kbit", 1e3 }, { 0 } };
static const struct unit shares[] = { { "%", SIM_CERTAIN_LOSS / 100.0 }, { 0 } };

static const struct quantity {
	const char *name;
	const struct unit *units;
	double least; /* except for 0, which switches the fault off */
	double most;
	const char *description;
} quantities[] = {
	[LATENCY] = { "latency", times, 1, 60e9, "a time such as 50us or 20ms, up to 60s" },
	[JITTER] = { "jitter", times, 1, 60e9, "a time such as 50us or 20ms, up to 60s" },
	[BANDWIDTH] = { "bandwidth", rates, 1e4, 1e13, "a rate from 10kbit to 10000gbit, or 0" },
	[LOSS] = { "loss", shares, 1, SIM_CERTAIN_LOSS, "a share such as 0.5%, up to 100%" },
};

/* No host stands for every link, and one host for its links to all others. */
struct selection {
	unsigned int first;
	unsigned int second;
};

int links_take_host(struct script *script, unsigned int *host)
{
	const unsigned int count = script->topology->host_count;
	char text[48];

	for (*host = 0; *host < count; ++*host) {
		snprintf(text, sizeof(text), "host%u", *host);
		if (script_accept(script, text))
			return 0;
	}
	snprintf(text, sizeof(text), "a host from host0 to host%u", count - 1);
	return script_expected(script, count > 1 ? text : "host0, the only host without --hosts");
}

static bool is_at_host(const struct script *script)
{
	struct script ahead = *script;

	return !script_at_end(script) && !script_take(&ahead, "a word") &&
	       !strncmp(ahead.word, "host", strlen("host"));
}

static int take_selection(struct script *script, struct selection *selection)
{
	*selection = (struct selection){ ANY_HOST, ANY_HOST };
	if (is_at_host(script) && links_take_host(script, &selection->first))
		return -EINVAL;
	return is_at_host(script) ? links_take_host(script, &selection->second) : 0;
}

/* A host's traffic to itself crosses no link, unless it is named twice or is the only host. */
static bool is_selected(struct selection selection, unsigned int from, unsigned int to)
{
	if (selection.first != ANY_HOST && selection.first != from)
		return false;
	if (selection.second != ANY_HOST)
		return selection.second == to;
	return from != to || topology_page->topology.host_count == 1;
}

static uint64_t get(const struct sim_link *link, enum property property)
{
	const uint64_t values[] = { (uint64_t)link->latency_ns, (uint64_t)link->jitter_ns,
				    link->bits_per_second, link->loss, link->is_partitioned };

	return values[property];
}

static struct sim_link changed(const struct sim_link *link, const uint64_t changes[PROPERTIES])
{
	uint64_t values[PROPERTIES];

	for (enum property each = 0; each < PROPERTIES; each++)
		values[each] = changes[each] == UNCHANGED ? get(link, each) : changes[each];
	return (struct sim_link){ (int64_t)values[LATENCY], (int64_t)values[JITTER],
				  values[BANDWIDTH], (uint32_t)values[LOSS], values[PARTITION] };
}

static void apply(const struct script *script, struct selection selection,
		  const uint64_t changes[PROPERTIES], bool includes_loopback)
{
	const unsigned int count = script->topology->host_count;
	struct sim_links *links = &topology_page->links;

	if (script->is_dry_run)
		return;
	topology_begin_change();
	for (unsigned int from = 0; from < count; from++)
		for (unsigned int to = 0; to < count; to++) {
			if (!is_selected(selection, from, to) &&
			    !(includes_loopback && selection.first == ANY_HOST))
				continue;
			links->between[from][to] = changed(&links->between[from][to], changes);
			links->between[to][from] = links->between[from][to];
			if (!link_delays(&links->between[from][to]))
				links_clear_queues(from, to);
		}
	topology_end_change(NULL);
}

static bool word_to_value(const char *word, const struct quantity *quantity, uint64_t *value)
{
	const char *suffix = word + strspn(word, "0123456789.");
	const struct unit *unit = quantity->units;
	char *end;
	double number = strtod(word, &end);

	while (unit->suffix && strcasecmp(unit->suffix, suffix) != 0)
		unit++;
	if (!isdigit((unsigned char)word[0]) || end != suffix ||
	    (!unit->suffix && strcmp(word, "0") != 0))
		return false;
	number *= unit->factor;
	if (number > quantity->most || (number > 0 && number + 0.5 < quantity->least))
		return false;
	*value = (uint64_t)(number + 0.5);
	return true;
}

static int take_value(struct script *script, const struct quantity *quantity, uint64_t *value)
{
	const struct script before = *script;

	if (script_take(script, quantity->description))
		return -EINVAL;
	if (word_to_value(script->word, quantity, value))
		return 0;
	*script = before;
	return script_expected(script, quantity->description);
}

int links_take_time(struct script *script, int64_t *time_ns)
{
	uint64_t value = 0;
	const int ret = take_value(script, &quantities[LATENCY], &value);

	*time_ns = (int64_t)value;
	return ret;
}

static int take_change(struct script *script, uint64_t changes[PROPERTIES])
{
	for (size_t i = 0; i < ARRAY_SIZE(quantities); i++)
		if (script_accept(script, quantities[i].name))
			return take_value(script, &quantities[i], &changes[i]);
	return script_expected(script, "latency, jitter, bandwidth, loss or reset");
}

int links_command_link(struct script *script)
{
	uint64_t changes[PROPERTIES] = { UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED };
	struct selection selection;

	if (take_selection(script, &selection))
		return -EINVAL;
	if (script_accept(script, "reset")) {
		apply(script, selection, (uint64_t[PROPERTIES]){ [PARTITION] = UNCHANGED }, true);
		return 0;
	}
	do {
		if (take_change(script, changes))
			return -EINVAL;
	} while (!script_at_end(script));
	apply(script, selection, changes, false);
	return 0;
}

static int set_partition(struct script *script, bool is_partitioned)
{
	const uint64_t changes[] = { UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED, is_partitioned };
	struct selection selection;

	if (take_selection(script, &selection))
		return -EINVAL;
	apply(script, selection, changes, !is_partitioned);
	return 0;
}

int links_command_partition(struct script *script)
{
	return is_at_host(script) ? set_partition(script, true) : script_expected(script, "a host");
}

int links_command_heal(struct script *script)
{
	return set_partition(script, false);
}

static bool is_alike(const struct sim_link *first, const struct sim_link *second)
{
	for (enum property each = 0; each < PARTITION; each++)
		if (get(first, each) != get(second, each))
			return false;
	return true;
}

/* Prints the command that turns `base` into `link`, if they differ. */
static void print_link(int fd, const char *hosts, const struct sim_link *link,
		       const struct sim_link *base)
{
	if (is_alike(link, base))
		return;
	dprintf(fd, "fault link%s", hosts);
	for (enum property each = 0; each < PARTITION; each++) {
		const struct unit *unit = quantities[each].units;
		const double value = (double)get(link, each);

		if (get(link, each) == get(base, each))
			continue;
		while (unit[1].suffix && value < unit->factor)
			unit++;
		dprintf(fd, " %s %.12g%s", quantities[each].name, value / unit->factor,
			unit->suffix);
	}
	dprintf(fd, "\n");
}

/* The link that most pairs of hosts have, if there is one: Boyer and Moore's majority vote. */
static const struct sim_link *usual_link(unsigned int count)
{
	const struct sim_link *usual = &topology_page->links.between[0][0];
	unsigned int lead = 0;

	for (unsigned int from = 0; from < count; from++)
		for (unsigned int to = from + 1; to < count; to++) {
			const struct sim_link *link = &topology_page->links.between[from][to];

			if (!lead)
				usual = link;
			lead = is_alike(link, usual) ? lead + 1 : lead - 1;
		}
	return usual;
}

void links_print(int fd)
{
	static const struct sim_link perfect;
	const unsigned int count = topology_page->topology.host_count;
	const struct sim_link *usual = usual_link(count);
	char hosts[32];

	print_link(fd, "", usual, &perfect);
	for (unsigned int from = 0; from < count; from++)
		for (unsigned int to = from; to < count; to++) {
			const struct sim_link *link = &topology_page->links.between[from][to];

			snprintf(hosts, sizeof(hosts), " host%u host%u", from, to);
			print_link(fd, hosts, link, from != to || count == 1 ? usual : &perfect);
			if (link->is_partitioned)
				dprintf(fd, "fault partition%s\n", hosts);
		}
}
