// SPDX-License-Identifier: BSD-2-Clause
/* Reading the processes' usage pages, whose contents are untrusted. */
#include "sim/daemon/daemon.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/macros.h"

static struct list usages;
/* The counts of the pages that have been given up. */
static struct sim_counters retired[SIM_PORT_SLOTS];

static void add_counts(struct sim_counters *sum, const struct usage *usage, unsigned int port_slot)
{
	for (int direction = 0; direction < SIM_DIRECTIONS; direction++)
		for (int counter = 0; counter < SIM_COUNTERS; counter++)
			sum->values[direction][counter] +=
				usage->page->counters[port_slot][direction][counter];
}

static void retire_page(const struct usage *usage)
{
	for (unsigned int slot = 0; slot < topology_page->topology.device_count * SIM_MAX_PORTS;
	     slot++)
		add_counts(&retired[slot], usage, slot);
	munmap(usage->page, sim_usage_size(usage->capacity));
}

void usage_retire(struct usage *usage)
{
	if (!usage->page)
		return;
	retire_page(usage);
	list_remove(&usages, &usage->node);
	usage->page = NULL;
}

/* The list is ordered by tag, so the first gap in it is the lowest free one. */
static void enlist(struct usage *usage)
{
	struct list_node *previous = NULL;
	struct usage *each;

	usage->tag = 0;
	list_for_each(each, &usages, node) {
		if (each->tag != usage->tag)
			break;
		previous = &each->node;
		usage->tag++;
	}
	list_insert_after(&usages, previous, &usage->node);
}

int usage_accept(struct usage *usage, const struct call *call)
{
	const int seals = fcntl(call->request_fd, F_GET_SEALS);
	struct sim_usage_page *page;
	struct stat status;
	uint32_t capacity;

	if (seals < 0 || (seals & SIM_USAGE_SEALS) != SIM_USAGE_SEALS ||
	    fstat(call->request_fd, &status) || status.st_size < (off_t)sim_usage_size(0) ||
	    status.st_size > (off_t)sim_usage_size(SIM_MAX_RESOURCES))
		return -EINVAL;
	capacity =
		(uint32_t)(((size_t)status.st_size - sizeof(*page)) / sizeof(page->resources[0]));
	/* Writable, since some 32-bit machines load 64 bits atomically by exchanging them. */
	page = mmap(NULL, sim_usage_size(capacity), PROT_READ | PROT_WRITE, MAP_SHARED,
		    call->request_fd, 0);
	if (page == MAP_FAILED)
		return last_error();
	if (usage->page)
		retire_page(usage);
	else
		enlist(usage);
	usage->page = page;
	usage->capacity = capacity;
	usage->pid = call->pid;
	return 0;
}

const struct list *usage_all(void)
{
	return &usages;
}

struct sim_counters usage_counters(unsigned int port_slot)
{
	struct sim_counters sum = retired[port_slot];
	const struct usage *each;

	list_for_each(each, &usages, node)
		add_counts(&sum, each, port_slot);
	return sum;
}

int usage_answer_counters(struct call *call)
{
	const uint32_t *port_slot = call->request;
	struct sim_counters *reply = call->reply;

	if (*port_slot >= topology_page->topology.device_count * SIM_MAX_PORTS)
		return -ERANGE;
	*reply = usage_counters(*port_slot);
	call->reply_size = sizeof(*reply);
	return 0;
}
