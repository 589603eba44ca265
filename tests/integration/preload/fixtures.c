// SPDX-License-Identifier: BSD-2-Clause
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "sockets.h"

static char directory[] = "/run/preload-XXXXXX";
static bool direct;

static void set_defaults(void)
{
	char path[PATH_MAX];

	require(mkdtemp(directory), "mkdtemp: %s", strerror(errno));
	snprintf(path, sizeof(path), "%s/trace", directory);
	/* For a test that changes its user. */
	assert_ok(chmod(directory, 0755));
	assert_ok(close(creat(path, 0644)));
	setenv("RDMACM_RSOCKET_DIR", directory, 1);
	setenv("RDMACM_LOG_FILE", path, 1);
	setenv("RDMACM_LOG", "info", 1);
}

static void set_moved(void)
{
	set_defaults();
	setenv("RDMACM_PRELOAD_AFTER_BYTES", "0", 1);
}

static void set_direct(void)
{
	set_defaults();
	setenv("RDMACM_PRELOAD_FALLBACK", "none", 1);
	direct = true;
}

void use_default_settings(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_defaults, NULL);
}

void use_moved_connections(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_moved, NULL);
}

void use_direct_connections(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_direct, NULL);
}

bool uses_direct_connections(void)
{
	return direct;
}

bool checks_expectations(void)
{
	return getenv("RDMA_TEST_KERNEL_TCP");
}

static void write_setting(const char *name, const char *text)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	fd = creat(path, 0644);
	put_text(fd, text);
	assert_ok(close(fd));
}

void write_config(const char *text)
{
	write_setting("preload_config", text);
}

void set_polling_time(const char *microseconds)
{
	write_setting("polling_time", microseconds);
}

void use_long_polling(void)
{
	set_polling_time("300000");
}

static const char *read_trace(void)
{
	static char trace[256 * 1024];
	const char *path = getenv("RDMACM_LOG_FILE");

	return read_text_file(path, trace, sizeof(trace)) ? trace : "";
}

void fail_with_trace(const char *message)
{
	for (const char *line = read_trace(); (line = strstr(line, "preload: ")); line++)
		fprintf(stderr, "%.*s\n", (int)strcspn(line, "\n"), line);
	fail_at(HERE, "%s", message);
}

void assert_traced(const char *format, ...)
{
	char line[256];
	char message[300];
	va_list arguments;

	if (checks_expectations())
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	snprintf(message, sizeof(message), "\"%s\" is not in the trace", line);
	for (int waited_ms = 0; !strstr(read_trace(), line); waited_ms += 10) {
		if (waited_ms >= WAIT_LIMIT_MS)
			fail_with_trace(message);
		usleep(10000);
	}
}
