// SPDX-License-Identifier: BSD-2-Clause
/*
 * campaign-node WORKLOAD SEED PEER...: serves, and visits each PEER in turn. The first byte of
 * input stops the visits, the second awaits the server's sessions, and the end of it ends the node.
 */
#include "node.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "common/macros.h"
#include "sim/common/random.h"

#define FIRST_PORT 7500
#define MOST_PEERS 16
/* Well above a QP's retries and the 10 s of a close, one after the other. */
#define LONGEST_CALL (60 * NS_PER_S)

struct client {
	const char *peer;
	uint64_t seed;
	pthread_t thread;
};

struct job {
	void (*run)(struct session *session, void *argument);
	void *argument;
};

static const struct workload workloads[] = {
	{ "rc-sync", false, true, rc_serve, rc_visit },
	{ "rc-async", true, false, rc_serve, rc_visit },
	{ "ud-sync", false, true, ud_serve, ud_visit },
	{ "ud-async", true, false, ud_serve, ud_visit },
	{ "stream", false, false, stream_serve, stream_visit },
	{ "dgram", false, false, dgram_serve, dgram_visit },
	{ "preload", true, false, stream_serve, stream_visit },
};

const struct workload *workload;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list sessions;
static atomic_int running_jobs;
static atomic_bool is_stopping;

void violation(const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	printf("violation %s\n", text);
	_exit(EXIT_FAILURE);
}

uint64_t draw(uint64_t key, uint64_t index, uint64_t limit)
{
	return random_mix(key, index) % limit;
}

size_t draw_size(uint64_t key, uint64_t index, unsigned int bits)
{
	return 1 + draw(key, index, UINT64_C(1) << draw(~key, index, bits + 1));
}

static uint8_t pattern_at(uint64_t key, uint64_t offset)
{
	return (uint8_t)((key + offset) * (offset | 1) * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

void pattern_fill(uint64_t key, uint64_t offset, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = pattern_at(key, offset + i);
}

void pattern_check(uint64_t key, uint64_t offset, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != pattern_at(key, offset + i))
			violation("byte %" PRIu64 " of %" PRIx64 " is wrong", offset + i, key);
}

void sleep_ms(uint64_t ms)
{
	struct timespec left = clock_timespec((int64_t)ms * NS_PER_MS);

	while (nanosleep(&left, &left))
		;
}

void report_ready(void)
{
	printf("ready\n");
}

void report_send(const struct session *session, size_t size)
{
	printf("send %" PRIx64 " %d %zu\n", session->id, session->is_client, size);
}

void session_report(const struct session *session)
{
	char peer[INET_ADDRSTRLEN];
	const char *call = session->failed_call ? session->failed_call : "-";

	printf("session %" PRIx64 " %d %d %d %s %u %" PRIu64 " %" PRIu64 " %" PRId64 " %" PRId64
	       " %.*s %d\n",
	       session->id, session->is_client, session->has_deadline, session->saw_end_of_file,
	       inet_ntop(AF_INET, &session->peer.sin_addr, peer, sizeof(peer)),
	       session->client_port, session->sent, session->received, session->started,
	       clock_now_ns(), (int)strcspn(call, "( "), call, session->error);
}

bool session_fail(struct session *session, const char *call, int error)
{
	if (!session->failed_call) {
		session->failed_call = call;
		session->error = error;
	}
	return false;
}

void session_enter(struct session *session, const char *call)
{
	session->call_started = clock_now_ns();
	session->call = call;
}

static void run_session(struct session *session, struct job job)
{
	session->started = clock_now_ns();
	session->thread = pthread_self();
	session_enter(session, "the start");
	pthread_mutex_lock(&lock);
	list_append(&sessions, &session->in_node);
	pthread_mutex_unlock(&lock);

	job.run(session, job.argument);

	pthread_mutex_lock(&lock);
	list_remove(&sessions, &session->in_node);
	pthread_mutex_unlock(&lock);
}

static void *run_job(void *job)
{
	run_session(&(struct session){ 0 }, *(struct job *)job);
	free(job);
	running_jobs--;
	return NULL;
}

static void start_detached(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, run, argument) && !pthread_detach(thread));
}

void session_spawn(void (*run)(struct session *session, void *argument), void *argument)
{
	struct job *job = malloc(sizeof(*job));

	REQUIRE(job);
	*job = (struct job){ run, argument };
	running_jobs++;
	start_detached(run_job, job);
}

static void *watch_calls(void *unused)
{
	for (;;) {
		struct session *each;

		sleep_ms(500);
		pthread_mutex_lock(&lock);
		list_for_each(each, &sessions, in_node) {
			if (clock_now_ns() - each->call_started > LONGEST_CALL)
				violation("the %s of %" PRIx64 " hangs in %s",
					  each->is_client ? "client" : "server", each->id,
					  each->call);
			if (workload->is_interrupted)
				pthread_kill(each->thread, SIGUSR1);
		}
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static struct sockaddr_in address_of(const char *host)
{
	const struct addrinfo hints = { .ai_family = AF_INET };
	struct sockaddr_in address;
	struct addrinfo *found;

	REQUIRE(!getaddrinfo(host, NULL, &hints, &found));
	memcpy(&address, found->ai_addr, sizeof(address));
	freeaddrinfo(found);
	address.sin_port = htons((uint16_t)(FIRST_PORT + (workload - workloads)));
	return address;
}

static void *serve(void *unused)
{
	const struct sockaddr_in any = address_of("0.0.0.0");

	workload->serve(&any);
	return unused;
}

static void visit(struct session *session, void *unused)
{
	(void)unused;
	workload->visit(session);
}

static void *keep_visiting(void *argument)
{
	const struct client *client = argument;
	const struct sockaddr_in peer = address_of(client->peer);

	for (uint64_t i = 0; !is_stopping; i++) {
		struct session session = { .id = random_mix(client->seed, i),
					   .is_client = true,
					   .peer = peer };

		sleep_ms(draw(session.id, 0, 1500));
		run_session(&session, (struct job){ visit, NULL });
	}
	return NULL;
}

static void interrupt(int signal)
{
	(void)signal;
}

int main(int argc, char **argv)
{
	struct client clients[MOST_PEERS];
	const int count = argc - 3;
	char byte;

	setlinebuf(stdout);
	REQUIRE(count > 0 && count <= MOST_PEERS);
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		if (!strcmp(workloads[i].name, argv[1]))
			workload = &workloads[i];
	REQUIRE(workload);
	REQUIRE(!sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = interrupt }, NULL));

	start_detached(watch_calls, NULL);
	start_detached(serve, NULL);
	for (int i = 0; i < count; i++) {
		clients[i].peer = argv[3 + i];
		clients[i].seed = random_mix(strtoull(argv[2], NULL, 10), (uint64_t)i);
		REQUIRE(!pthread_create(&clients[i].thread, NULL, keep_visiting, &clients[i]));
	}

	REQUIRE(read(STDIN_FILENO, &byte, 1) == 1);
	is_stopping = true;
	for (int i = 0; i < count; i++)
		pthread_join(clients[i].thread, NULL);
	printf("stopped\n");
	REQUIRE(read(STDIN_FILENO, &byte, 1) == 1);
	while (running_jobs)
		sleep_ms(50);
	printf("idle\n");
	REQUIRE(read(STDIN_FILENO, &byte, 1) == 0);
	printf("finished\n");
	return EXIT_SUCCESS;
}
