// SPDX-License-Identifier: BSD-2-Clause
/* The writing end of the board, and who is told when the topology changes. */
#include "sim/daemon/daemon.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/macros.h"

struct sim_board *board;

static int board_fd;
static struct observer *observers;

int board_init(uint64_t seed)
{
	const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;

	board_fd = memfd_create("rdma-sim-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (board_fd < 0 || ftruncate(board_fd, sizeof(*board)))
		return last_error();
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, board_fd, 0);
	if (board == MAP_FAILED)
		return last_error();
	/* Before Linux 5.1 only the readers' own mappings keep them from writing. */
	if (fcntl(board_fd, F_ADD_SEALS, seals) &&
	    fcntl(board_fd, F_ADD_SEALS, seals & ~F_SEAL_FUTURE_WRITE))
		return last_error();
	board->seed = seed;
	return 0;
}

int board_open(void)
{
	const int fd = fcntl(board_fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? last_error() : fd;
}

void board_observe(struct observer *observer)
{
	observer->next = observers;
	observers = observer;
}

void board_begin_change(void)
{
	atomic_fetch_add(&board->sequence, 1);
}

void board_end_change(const struct change *change)
{
	atomic_fetch_add(&board->sequence, 1);
	for (const struct observer *each = observers; change && each; each = each->next)
		each->changed(change);
}
