// SPDX-License-Identifier: BSD-2-Clause
#include "util/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "util/lock.h"
#include "util/macros.h"
#include "util/text.h"

enum {
	LINE_SIZE = 512
};

atomic_int trace_threshold = TRACE_DEBUG;

static const char *const level_names[] = {
	[TRACE_ERROR] = "error",
	[TRACE_INFO] = "info",
	[TRACE_DEBUG] = "debug",
};

static void read_threshold(void)
{
	const char *setting = secure_getenv("RDMACM_LOG");
	int threshold = TRACE_OFF;

	for (int level = TRACE_ERROR; setting && level <= TRACE_DEBUG; level++)
		if (text_is_word(setting, level_names[level]))
			threshold = level;
	atomic_store(&trace_threshold, threshold);
}

/* One write per line keeps the lines of different threads and processes apart. */
static void write_line(enum trace_level level, const void *id, const char *message)
{
	const int state = cancel_disable();
	char label[32] = "";
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	if (id)
		snprintf(label, sizeof(label), "id %p: ", id);
	dprintf(STDERR_FILENO, "rdmacm[%d] %lld.%06ld %s: %s%s\n", gettid(), (long long)now.tv_sec,
		now.tv_nsec / 1000, level_names[level], label, message);
	cancel_restore(state);
}

void trace_print(enum trace_level level, const void *id, const char *format, ...)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const int error = errno;
	char message[LINE_SIZE];
	va_list arguments;

	pthread_once(&once, read_threshold);
	if (trace_enabled(level)) {
		va_start(arguments, format);
		vsnprintf(message, sizeof(message), format, arguments);
		va_end(arguments);
		write_line(level, id, message);
	}
	errno = error;
}

const char *trace_result(int ret)
{
	const char *description = ret ? strerrordesc_np(-ret) : "ok";

	return description ? description : "unknown error";
}
