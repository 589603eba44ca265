// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/poll/watcher.h"

#include <stdlib.h>

#include "common/fork.h"

struct kept_watcher {
	struct watcher watcher;
	unsigned int generation;
};

static pthread_key_t key;
static bool has_key;

static void destroy(void *argument)
{
	struct kept_watcher *kept = argument;

	/* A child may have closed the descriptors that it inherited, and used the numbers again. */
	if (kept->generation == fork_generation())
		watcher_remove_all(&kept->watcher);
	else
		kept->watcher.epoll_fd = kept->watcher.doorbell_fd = -1;
	watcher_close(&kept->watcher);
	free(kept);
}

static void create_key(void)
{
	has_key = !pthread_key_create(&key, destroy);
}

static struct kept_watcher *take_kept(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct kept_watcher *kept;

	pthread_once(&once, create_key);
	kept = has_key ? pthread_getspecific(key) : NULL;
	if (!kept)
		return NULL;
	pthread_setspecific(key, NULL);
	if (kept->generation == fork_generation())
		return kept;
	destroy(kept);
	return NULL;
}

int thread_watcher_borrow(struct watcher **watcher)
{
	struct kept_watcher *kept = take_kept();
	int ret;

	if (!kept) {
		kept = malloc(sizeof(*kept));
		ret = kept ? watcher_open(&kept->watcher) : -ENOMEM;
		if (ret) {
			free(kept);
			return ret;
		}
		kept->watcher.muted = 1;
		kept->generation = fork_generation();
	}
	*watcher = &kept->watcher;
	return 0;
}

void thread_watcher_return(struct watcher *watcher)
{
	struct kept_watcher *kept = container_of(watcher, struct kept_watcher, watcher);

	if (!has_key || pthread_getspecific(key) || pthread_setspecific(key, kept))
		destroy(kept);
}
