/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of the statuses with which a work request can fail. */
#ifndef SIM_COMMON_STATUSES_H
#define SIM_COMMON_STATUSES_H

#include <infiniband/verbs.h>

#include "common/macros.h"

/* The enumerator's name without IBV_WC_. NULL for success, and beyond IBV_WC_GENERAL_ERR. */
static inline const char *status_name(unsigned int status)
{
#define NAME(name) [IBV_WC_##name] = #name
	static const char *const names[] = {
		NAME(LOC_LEN_ERR),	 NAME(LOC_QP_OP_ERR),	 NAME(LOC_EEC_OP_ERR),
		NAME(LOC_PROT_ERR),	 NAME(WR_FLUSH_ERR),	 NAME(MW_BIND_ERR),
		NAME(BAD_RESP_ERR),	 NAME(LOC_ACCESS_ERR),	 NAME(REM_INV_REQ_ERR),
		NAME(REM_ACCESS_ERR),	 NAME(REM_OP_ERR),	 NAME(RETRY_EXC_ERR),
		NAME(RNR_RETRY_EXC_ERR), NAME(LOC_RDD_VIOL_ERR), NAME(REM_INV_RD_REQ_ERR),
		NAME(REM_ABORT_ERR),	 NAME(INV_EECN_ERR),	 NAME(INV_EEC_STATE_ERR),
		NAME(FATAL_ERR),	 NAME(RESP_TIMEOUT_ERR), NAME(GENERAL_ERR),
	};
#undef NAME

	return status < ARRAY_SIZE(names) ? names[status] : NULL;
}

#endif
