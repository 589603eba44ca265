// SPDX-License-Identifier: BSD-2-Clause
/*
 * Where Soft-RoCE in Linux 7, or memib, shows a program something else than the simulator. The
 * simulator gives the strict value, which is what InfiniBand's rules ask of a device. Those values
 * were not recorded on hardware.
 */
#include "devices.h"

const struct difference differences[] = {
	{ "never_signalled/*", "try_post(&sender, write)", "ENOMEM", GUEST, "0",
	  "frees a request's place when it is done, not when a completion is polled" },
	{ "overrun/*", "receiver's events", "CQ_ERR, QP_FATAL", GUEST, "CQ_ERR",
	  "reports an overrun for the CQ alone" },
	{ "overrun/*", "receiver's state", "ERR", MEMIB, "RTS",
	  "lets a QP outlive its CQ's overrun" },
	{ "solicited_only/*", "sender's notifications", "CQ", SOFT_ROCE, "none",
	  "does not count a flushed receive as solicited" },
	{ "receiving_in_rtr/*", "receiver's events", "COMM_EST", SOFT_ROCE, "none",
	  "does not report the first packet in RTR" },
	{ "posting_too_early/*", "sender.blamed_the_request", "yes", SOFT_ROCE, "no",
	  "does not set bad_wr when the state is wrong" },
	{ "flushed_receives/*", "receiver's completions", "13 WR_FLUSH_ERR", SOFT_ROCE, "none",
	  "does not notice a receive that is posted in the error state" },

	{ "@(local_source|send_queue_error)/*", "sender's completions", "1 LOC_PROT_ERR", SOFT_ROCE,
	  "1 WR_FLUSH_ERR", "flushes the faulty request with the rest" },
	{ "receive_buffer/*", "receiver's completions", "11 LOC_PROT_ERR", SOFT_ROCE,
	  "11 LOC_QP_OP_ERR", "has one status for every faulty receive" },
	{ "short_receive/*", "receiver's completions", "11 LOC_LEN_ERR, 12 WR_FLUSH_ERR", SOFT_ROCE,
	  "11 LOC_QP_OP_ERR, 12 WR_FLUSH_ERR", "has one status for every faulty receive" },
	{ "short_receive/*", "sender's completions", "1 REM_INV_REQ_ERR", SOFT_ROCE, "1 REM_OP_ERR",
	  "has one status for every faulty receive" },
	{ "qp_denies*", "receiver's events", "QP_REQ_ERR", SOFT_ROCE, "none",
	  "raises no event for a request that the QP does not allow" },
	{ "qp_denies/*", "receiver's events", "QP_REQ_ERR", MEMIB, "QP_ACCESS_ERR",
	  "treats a QP's rights like a region's" },
	{ "qp_denies/*", "sender's completions", "1 REM_INV_REQ_ERR", MEMIB, "1 REM_ACCESS_ERR",
	  "treats a QP's rights like a region's" },
	{ "misaligned_atomic/*", "posting", "0", SOFT_ROCE, "EINVAL",
	  "checks the alignment while posting" },
	{ "misaligned_atomic/*", "sender's completions", "1 REM_INV_REQ_ERR", SOFT_ROCE, "none",
	  "checks the alignment while posting" },

	{ "qkeys/*", "receiver's completions", "11 RECV len=42 grh", SOFT_ROCE, "none",
	  "sends a qkey with the top bit set as it is" },
	{ "up_to_the_mtu/*", "sender's completions", "2 LOC_LEN_ERR", SOFT_ROCE, "2 SEND",
	  "drops a datagram that exceeds the MTU without an error" },
	{ "no_room_for_grh/*", "receiver's completions", "11 LOC_LEN_ERR", SOFT_ROCE, "none",
	  "gives no completion for a datagram that does not fit" },
	{ "rdma_on_datagrams/*", "posting", "EINVAL", SOFT_ROCE, "0",
	  "does not check the opcode while posting" },
	{ "send_queue_error/*", "sender's state", "SQE", SOFT_ROCE, "ERR", "has no state SQE" },
	{ "send_queue_error/*", "modify(&sender, resume)", "0", SOFT_ROCE, "EINVAL",
	  "has no state SQE" },
	{ "send_queue_error/*", "sender's state", "SQE", MEMIB, "RTS",
	  "goes on after a faulty datagram" },

	{ "batch_with_lists/*", "receiver's bytes", "deabinline.", SOFT_ROCE, "deab.......",
	  "gives a list of inline data the length 0, in its provider" },
	{ "window_invalidated/1", "receiver's completions", "12 RECV len=1 invalidating", SOFT_ROCE,
	  "12 RECV len=1", "does not set IBV_WC_WITH_INV for programs" },
	{ "wrong_bind/*", "receiver's completions", "11 MW_BIND_ERR", SOFT_ROCE, "11 WR_FLUSH_ERR",
	  "flushes the faulty request with the rest" },
	{ "reset_with_completions/*", "receiver's completions", "none", SOFT_ROCE,
	  "11 RECV len=3 imm=1020304, 12 RECV len=5", "leaves a reset QP's completions in the CQ" },
	{ "window_limits/[03]", "sender's completions", "1 REM_ACCESS_ERR", SOFT_ROCE,
	  "1 RDMA_WRITE", "checks the MR's bounds, but not the window's" },
	{ "window_limits/[03]", "receiver's bytes", "........abcdefgh.", SOFT_ROCE,
	  "........abcdefghi", "checks the MR's bounds, but not the window's" },
};

const int difference_count = sizeof(differences) / sizeof(differences[0]);
