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

/* A timer copies a moved connection's counts at least this often, in seconds, with some slack. */
#define OLDEST_COUNT 0.5

const char *const transport_names[] = { "rdma", "tcp", "udp", NULL };
const char *const state_names[] = {
	"unknown", "established", "syn-sent", "syn-recv",  "fin-wait-1", "fin-wait-2",	"time-wait",
	"closed",  "close-wait",  "last-ack", "listening", "closing",	 "unconnected", NULL,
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
	return state_names[connection->identity.state < STATES ? connection->identity.state : 0];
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
		.counted_at = (double)record->counted_at / 1e9,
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
	if (process->has_lost_file)
		return "unknown, since a process that has it has run out of descriptors";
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
	added->has_bytes = socket->has_bytes && !sample->processes[added->process].has_lost_file;
	added->sent += socket->sent > record->tokens_sent ? socket->sent - record->tokens_sent : 0;
	if (socket->received > record->tokens_received)
		added->received += socket->received - record->tokens_received;
	added->send_queue += socket->send_queue;
	added->receive_queue += socket->receive_queue;
}

/* The kernel has forgotten a socket that was reset, and its share of the bytes. */
static void add_reset_tcp(struct sample *sample, const struct stat_record *record)
{
	struct connection *added = add_connection(sample, record);

	added->transport = TRANSPORT_TCP;
	added->has_bytes = false;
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
		else if (record && record->identity.state == STAT_CLOSE)
			add_reset_tcp(sample, record);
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
 * Of the processes that share a socket, the one that has it on RDMA knows most. Otherwise it is the
 * one whose record covers the most moves.
 */
static bool knows_more(const struct connection *one, const struct connection *other)
{
	if (one->transport != other->transport)
		return one->transport == TRANSPORT_RDMA;
	if (one->has_record != other->has_record)
		return one->has_record;
	return one->has_record &&
	       one->rdma_sent + one->rdma_received >= other->rdma_sent + other->rdma_received;
}

/* Keeps one entry for each socket. With `only`, it keeps just those that this process has. */
static void merge_shared_sockets(struct sample *sample, pid_t only)
{
	struct connection *all = sample->connections;
	const size_t count = sample->connection_count;
	size_t kept = 0;

	if (count)
		qsort(all, count, sizeof(*all), compare_sockets_then_pids);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct connection best = all[first];
		bool is_wanted = !only;

		for (; end < count && !compare_sockets(&all[first], &all[end]); end++) {
			is_wanted |= all[end].pid == only;
			if (knows_more(&all[end], &best))
				best = all[end];
		}
		if (only && best.pid != only) {
			best.is_others = best.has_record;
			best.process = 0;
			best.pid = only;
		}
		if (is_wanted)
			all[kept++] = best;
	}
	sample->connection_count = kept;
}

static void add_other_processes(struct sample *sample, pid_t known)
{
	DIR *processes = opendir("/proc");
	const struct dirent *entry;

	if (!processes || access("/proc/self/fd", F_OK)) {
		fail("/proc is not mounted, or belongs to another PID namespace");
		exit(EXIT_FAILURE);
	}
	while ((entry = readdir(processes))) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && pid != known)
			add_process(sample, pid);
	}
	closedir(processes);
}

/* Another process may have the socket on RDMA, unless this one has. */
static bool has_socket_on_tcp(const struct sample *sample)
{
	for (size_t i = 0; i < sample->connection_count; i++)
		if (sample->connections[i].transport == TRANSPORT_TCP)
			return true;
	return false;
}

struct sample sample_take(pid_t only)
{
	struct sample sample = { 0 };
	struct timespec now;

	if (only)
		add_process(&sample, only);
	else
		add_other_processes(&sample, 0);
	if (only && has_socket_on_tcp(&sample)) {
		add_other_processes(&sample, only);
		sample.process_count = 1;
		sample.unreadable = 0;
	}
	tcp_forget();
	merge_shared_sockets(&sample, only);
	clock_gettime(CLOCK_MONOTONIC, &now);
	sample.time = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
	/* An older count is still current, as in a stopped process. */
	for (size_t i = 0; i < sample.connection_count; i++) {
		double *counted_at = &sample.connections[i].counted_at;

		if (*counted_at > sample.time || *counted_at < sample.time - OLDEST_COUNT)
			*counted_at = sample.time;
	}
	return sample;
}

static double rate(uint64_t now, uint64_t before, double seconds)
{
	return now > before ? (double)(now - before) / seconds : 0;
}

/* A socket that the earlier sample lacks has carried all its bytes since then. */
void sample_add_rates(struct sample *sample, const struct sample *earlier)
{
	for (size_t i = 0; i < sample->connection_count; i++) {
		struct connection *now = &sample->connections[i];
		const struct connection *before =
			earlier->connection_count
				? bsearch(now, earlier->connections, earlier->connection_count,
					  sizeof(*now), compare_sockets)
				: NULL;
		const double seconds = before ? now->counted_at - before->counted_at
					      : sample->time - earlier->time;

		now->has_rates = now->has_bytes && (!before || before->has_bytes);
		/* In a short interval, the counts may not have been copied again. */
		if (before && seconds <= 0) {
			now->has_rates = before->has_rates;
			now->send_rate = before->send_rate;
			now->receive_rate = before->receive_rate;
			continue;
		}
		now->send_rate = rate(now->sent, before ? before->sent : 0, seconds);
		now->receive_rate = rate(now->received, before ? before->received : 0, seconds);
	}
}

void sample_free(struct sample *sample)
{
	free(sample->processes);
	free(sample->connections);
}
