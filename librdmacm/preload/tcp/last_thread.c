// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/last_thread.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>

#include "common/fd.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"

atomic_bool main_thread_has_exited;

/* The main thread stays listed as a zombie. */
static bool is_programs_thread(const char *id)
{
	char path[sizeof("/proc/self/task//stat") + NAME_MAX];
	char status[64];

	snprintf(path, sizeof(path), "/proc/self/task/%s/stat", id);
	return file_read_text(path, status, sizeof(status)) > 0 && !strstr(status, ") Z ") &&
	       !strstr(status, " (rdmacm-") && !strstr(status, " (rdma-sim)");
}

bool only_library_threads_remain(void)
{
	bool found = false;
	DIR *threads;

	hidden_fd_begin_opening();
	threads = opendir("/proc/self/task");
	for (const struct dirent *entry; threads && !found && (entry = readdir(threads));)
		found = entry->d_name[0] != '.' && is_programs_thread(entry->d_name);
	if (threads)
		closedir(threads);
	hidden_fd_end_opening();
	return threads && !found;
}
