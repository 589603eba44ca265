// SPDX-License-Identifier: BSD-2-Clause
/* A program of somebody else's, in both C and C++. It prints the number of devices. */
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	int count = 0;

	rdma_free_devices(rdma_get_devices(&count));
	printf("%s: %s, %d devices\n", argv[0], rdma_event_str(RDMA_CM_EVENT_ESTABLISHED), count);
	/* Never run, but linked: this call is inline, and needs libibverbs in the program. */
	if (argc > 1)
		return rdma_dereg_mr(NULL);
	return rclose(-1) != -1;
}
