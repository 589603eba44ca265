// SPDX-License-Identifier: BSD-2-Clause
/* Joins the processes' records with the kernel's sockets. */
#include "sample.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../cli.h"

/* With the default threshold, the preload library has a record by the time either has passed. */
enum {
	RECORDED_BYTES = 2 * 1024 * 1024,
	RECORDED_SEGMENTS = 2048,
};

const char *const transport_names[] = { "rdma", "tcp", "udp", NULL };
const char *const state_names[] = {
	"unknown", "established", "syn-sent", "syn-recv",  "fin-wait-1", "fin-wait-2", "time-wait",
	"closed",  "close-wait",  "last-ack", "listening", "closing",	 NULL,
};
const char *const total_names[] = {
	[STAT_CONNECTED] = "connected",	  [STAT_REFUSED] = "refused",
	[STAT_RESET] = "reset",		  [STAT_MOVES] = "moves",
	[STAT_RETURNS] = "returns",	  [STAT_FALLBACKS] = "fallbacks",
	[STAT_IBACM_HITS] = "ibacm_hits", [STAT_PATH_CACHE_HITS] = "path_cache_hits",
};

const char *connection_type(const struct connection *connection)
{
	if (connection->identity.kind == STAT_TCP)
		return "preload";
	return connection->identity.kind == STAT_STREAM ? "stream" : "dgram";
}

const char *connection_state(const struct connection *connection)
{
	return state_names[connection->identity.state < TCP_STATES ? connection->identity.state
								   : 0];
}

void *array_grow(void *array, size_t count, size_t size)
{
	/* The capacity is the next power of two. */
	if (count & (count - 1))
		return array;
	array = reallocarray(array, count ? 2 * count : 1, size);
	if (!array) {
		fail_call("realloc", errno);
		exit(EXIT_FAILURE);
	}
	return array;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static struct connection *add_connection(struct sample *sample, const struct stat_record *record)
{
	struct connection *added;

	sample->connections =
		array_grow(sample->connections, sample->connection_count, sizeof(*added));
	added = &sample->connections[sample->connection_count++];
	*added = (struct connection){
		.process = sample->process_count - 1,
		.pid = sample->processes[sample->process_count - 1].pid,
		.has_record = record->identity.kind != STAT_FREE,
		.identity = record->identity,
		.has_bytes = true,
		.sent = record->sent,
		.received = record->received,
		.rdma_sent = record->sent,
		.rdma_received = record->received,
		.send_queue = record->send_queue,
		.receive_queue = record->receive_queue,
		.pinned = record->pinned,
	};
	return added;
}

static void add_rsocket(struct sample *sample, const struct stat_record *record)
{
	struct connection *added = add_connection(sample, record);
	const bool is_on_udp = record->identity.kind == STAT_DGRAM && !record->identity.is_on_rdma;

	added->transport = is_on_udp ? TRANSPORT_UDP : TRANSPORT_RDMA;
	added->sent += record->udp_sent;
	added->received += record->udp_received;
}

static const char *infer_reason(const struct process *process, const struct tcp_socket *socket)
{
	if (socket->state == STAT_LISTEN)
		return "";
	if (process->header.reason[0])
		return process->header.reason;
	if (socket->state == STAT_SYN_SENT || socket->state == STAT_SYN_RECV)
		return "it is connecting";
	if (socket->state != STAT_ESTABLISHED)
		return "it is closing";
	if (!socket->has_bytes)
		return "it is not busy, or the library does not see its traffic";
	if (socket->sent + socket->received < RECORDED_BYTES &&
	    socket->segments < RECORDED_SEGMENTS)
		return "it is not busy";
	return "the library does not see its traffic, or RDMACM_PRELOAD_AFTER_BYTES is higher";
}

static void add_tcp(struct sample *sample, const struct stat_record *record,
		    const struct tcp_socket *socket)
{
	struct connection *added = add_connection(sample, record);
	struct stat_identity *identity = &added->identity;

	identity->kind = STAT_TCP;
	identity->id = socket->inode;
	identity->state = socket->state;
	identity->local = socket->local;
	identity->peer = socket->peer;
	if (!added->has_record)
		snprintf(identity->reason, sizeof(identity->reason), "%s",
			 infer_reason(&sample->processes[added->process], socket));
	added->transport = identity->is_on_rdma ? TRANSPORT_RDMA : TRANSPORT_TCP;
	added->has_bytes = socket->has_bytes;
	added->sent += socket->sent > record->tokens_sent ? socket->sent - record->tokens_sent : 0;
	if (socket->received > record->tokens_received)
		added->received += socket->received - record->tokens_received;
	added->send_queue += socket->send_queue;
	added->receive_queue += socket->receive_queue;
}

static int compare_ids(const void *one, const void *other)
{
	const struct stat_identity *a = &((const struct stat_record *)one)->identity;
	const struct stat_identity *b = &((const struct stat_record *)other)->identity;

	return a->kind == b->kind ? compare_numbers(a->id, b->id) : a->kind - b->kind;
}

/* A record counts only for a TCP socket that its process really has. */
static void add_sockets(struct sample *sample, const struct inspection *inspection)
{
	static const struct stat_record none;
	const size_t count = inspection->record_count;

	for (size_t i = 0; i < count; i++)
		if (inspection->records[i].identity.kind != STAT_TCP)
			add_rsocket(sample, &inspection->records[i]);
	if (count)
		qsort(inspection->records, count, sizeof(none), compare_ids);
	for (size_t i = 0; inspection->process.is_preloaded && i < inspection->inode_count; i++) {
		const uint64_t inode = inspection->inodes[i];
		const struct stat_record key = { .identity = { .kind = STAT_TCP, .id = inode } };
		const struct stat_record *record =
			count ? bsearch(&key, inspection->records, count, sizeof(key), compare_ids)
			      : NULL;
		const struct tcp_socket *socket = tcp_find(inspection->thread, inode);

		if (socket)
			add_tcp(sample, record ? record : &none, socket);
	}
}

static void add_process(struct sample *sample, pid_t pid)
{
	struct inspection inspection;

	if (pid == getpid() || !process_inspect(pid, &inspection))
		return;
	sample->unreadable += inspection.has_other_layout;
	if (!inspection.has_other_layout) {
		sample->processes = array_grow(sample->processes, sample->process_count,
					       sizeof(struct process));
		sample->processes[sample->process_count++] = inspection.process;
		add_sockets(sample, &inspection);
	}
	free(inspection.inodes);
	free(inspection.records);
}

/* A TCP socket is the same one in every process that has it, and an rsocket has one process. */
static int compare_sockets(const void *one, const void *other)
{
	const struct connection *a = one, *b = other;

	if (a->identity.kind != b->identity.kind)
		return a->identity.kind - b->identity.kind;
	if (a->identity.kind != STAT_TCP && a->pid != b->pid)
		return a->pid - b->pid;
	return compare_numbers(a->identity.id, b->identity.id);
}

static int compare_sockets_then_pids(const void *one, const void *other)
{
	const int order = compare_sockets(one, other);

	return order ? order
		     : ((const struct connection *)one)->pid -
			       ((const struct connection *)other)->pid;
}

/*
 * The processes that share a socket have each counted their own moves. The socket is shown with the
 * one that has it on RDMA, or else with the last that has a record.
 */
static void merge(struct connection *kept, const struct connection *other)
{
	const struct connection before = *kept;

	if (!other->has_record)
		return;
	if (kept->transport != TRANSPORT_RDMA) {
		*kept = *other;
		other = &before;
	}
	kept->sent += other->rdma_sent;
	kept->received += other->rdma_received;
	kept->rdma_sent += other->rdma_sent;
	kept->rdma_received += other->rdma_received;
}

static void merge_shared_sockets(struct sample *sample)
{
	struct connection *all = sample->connections;
	size_t kept = 0;
	pid_t last = 0;

	if (!sample->connection_count)
		return;
	qsort(all, sample->connection_count, sizeof(*all), compare_sockets_then_pids);
	for (size_t i = 0; i < sample->connection_count; i++) {
		const pid_t pid = all[i].pid;

		if (!kept || compare_sockets(&all[kept - 1], &all[i]))
			all[kept++] = all[i];
		else if (pid != last)
			merge(&all[kept - 1], &all[i]);
		last = pid;
	}
	sample->connection_count = kept;
}

struct sample sample_take(pid_t only)
{
	DIR *processes = only ? NULL : opendir("/proc");
	struct sample sample = { 0 };
	const struct dirent *entry;
	struct timespec now;

	if (only) {
		add_process(&sample, only);
	} else if (!processes || access("/proc/self/fd", F_OK)) {
		fail("/proc is not mounted, or belongs to another PID namespace");
		exit(EXIT_FAILURE);
	}
	while (processes && (entry = readdir(processes)))
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			add_process(&sample, (pid_t)strtol(entry->d_name, NULL, 10));
	if (processes)
		closedir(processes);
	tcp_forget();
	merge_shared_sockets(&sample);
	clock_gettime(CLOCK_MONOTONIC, &now);
	sample.time = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
	return sample;
}

static double rate(uint64_t now, uint64_t before, double seconds)
{
	return now > before ? (double)(now - before) / seconds : 0;
}

/* A socket that the earlier sample lacks has carried all its bytes since then. */
void sample_add_rates(struct sample *sample, const struct sample *earlier)
{
	const double seconds = sample->time - earlier->time;

	for (size_t i = 0; i < sample->connection_count; i++) {
		struct connection *now = &sample->connections[i];
		const struct connection *before =
			earlier->connection_count
				? bsearch(now, earlier->connections, earlier->connection_count,
					  sizeof(*now), compare_sockets)
				: NULL;

		now->has_rates = now->has_bytes;
		now->send_rate = rate(now->sent, before ? before->sent : 0, seconds);
		now->receive_rate = rate(now->received, before ? before->received : 0, seconds);
	}
}

void sample_free(struct sample *sample)
{
	free(sample->processes);
	free(sample->connections);
}
