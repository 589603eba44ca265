// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/threads.h"

#include <string.h>

#include "common/clock.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"

/* liburing makes its system calls itself, so only the mappings of its queues reveal an io_uring. */
static bool maps_show_io_uring(void)
{
	bool found = false;
	char line[256];
	FILE *maps;

	hidden_fd_begin_opening();
	maps = fopen("/proc/self/maps", "re");
	while (maps && !found && fgets(line, sizeof(line), maps))
		found = strstr(line, " anon_inode:[io_uring]");
	if (maps)
		REAL(fclose)(maps);
	hidden_fd_end_opening();
	return found;
}

/* /proc/self/maps is long with many moved connections, so it is read at most once a second. */
bool process_has_io_uring(void)
{
	static int64_t expiry;
	static bool found;

	if (!found && !clock_ns_until(expiry)) {
		found = maps_show_io_uring();
		expiry = clock_ns_after(NS_PER_S);
	}
	return found;
}
