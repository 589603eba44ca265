// SPDX-License-Identifier: BSD-2-Clause
#include "common/trace.h"

#include <rdma/rdma_cma.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/api.h"
#include "common/compat.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/text.h"

enum {
	MESSAGE_SIZE = 768
};

struct subscriber {
	int level;
	rdma_log_callback callback;
	void *context;
};

atomic_int trace_threshold = TRACE_DEBUG;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int file_level;

/* This lock is taken under any other, so fork() cannot wait for it. A child resets it instead. */
static struct lock lock;
static struct subscriber subscriber;

static const char *const level_names[] = {
	[TRACE_OFF] = "off",
	[TRACE_ERROR] = "error",
	[TRACE_INFO] = "info",
	[TRACE_DEBUG] = "debug",
};

static void write_line(enum trace_level level, const void *id, const char *message)
{
	char line[MESSAGE_SIZE + 128];
	char label[32] = "";
	struct timespec now;
	int size;

	clock_gettime(CLOCK_REALTIME, &now);
	if (id)
		snprintf(label, sizeof(label), "id %p: ", id);
	size = snprintf(line, sizeof(line), "rdmacm[%d] %lld.%06ld %s: %s%s\n", gettid(),
			(long long)now.tv_sec, now.tv_nsec / 1000, level_names[level], label,
			message);
	if (size > 0)
		trace_file_write(line, MIN((size_t)size, sizeof(line) - 1));
}

static void reset_lock(void)
{
	lock = (struct lock){ 0 };
}

/* A bad RDMACM_LOG turns error tracing on, so that the mistake itself gets reported. */
static void read_environment(void)
{
	const char *setting = secure_getenv("RDMACM_LOG");
	int level = setting && !text_is_word(setting, "") ? -1 : TRACE_OFF;
	char complaint[128];
	int ret;

	for (int each = TRACE_OFF; level < 0 && each <= TRACE_DEBUG; each++)
		if (text_is_word(setting, level_names[each]))
			level = each;
	file_level = level < 0 ? TRACE_ERROR : level;

	ret = file_level ? trace_file_open() : 0;
	if (ret) {
		snprintf(complaint, sizeof(complaint), "cannot open RDMACM_LOG_FILE: %s",
			 trace_result(ret));
		write_line(TRACE_ERROR, NULL, complaint);
	}
	if (level < 0)
		write_line(TRACE_ERROR, NULL,
			   "RDMACM_LOG is not off, error, info or debug, so error is used");
	pthread_atfork(NULL, NULL, reset_lock);
	atomic_store(&trace_threshold, file_level);
}

/* Names come from users, and must not be able to forge a line or steer a terminal. */
static void defuse(char *message)
{
	for (; *message; message++)
		if (*message < ' ' || *message > '~')
			*message = '?';
}

static void deliver(enum trace_level level, const void *id, const char *message)
{
	struct subscriber current;

	if ((int)level <= file_level)
		write_line(level, id, message);

	lock_acquire(&lock);
	current = subscriber;
	lock_release(&lock);
	if ((int)level <= current.level)
		current.callback(current.context, (enum rdma_log_level)level, id, message);
}

void trace_print(enum trace_level level, const void *id, const char *format, ...)
{
	const int error = errno;
	const int state = cancel_disable();
	char message[MESSAGE_SIZE];
	va_list arguments;

	pthread_once(&once, read_environment);
	if (trace_enabled(level)) {
		va_start(arguments, format);
		vsnprintf(message, sizeof(message), format, arguments);
		va_end(arguments);
		defuse(message);
		deliver(level, id, message);
	}
	cancel_restore(state);
	errno = error;
}

const char *trace_result(int ret)
{
	const char *description = ret ? strerrordesc_np(-ret) : "ok";

	return description ? description : "unknown error";
}

API int rdma_set_log_callback(enum rdma_log_level level, rdma_log_callback callback, void *context)
{
	int state;

	if (callback && (level < RDMA_LOG_ERROR || level > RDMA_LOG_DEBUG))
		return api_result(NULL, -EINVAL);

	state = cancel_disable();
	pthread_once(&once, read_environment);
	lock_acquire(&lock);
	subscriber = (struct subscriber){ callback ? (int)level : TRACE_OFF, callback, context };
	atomic_store(&trace_threshold, MAX(file_level, subscriber.level));
	lock_release(&lock);
	cancel_restore(state);
	return 0;
}
