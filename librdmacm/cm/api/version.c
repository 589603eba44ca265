// SPDX-License-Identifier: BSD-2-Clause
#include <rdma/rdma_cma.h>

#include "common/api.h"

API const char *rdma_cm_version(void)
{
	return RDMA_CM_VERSION;
}
