/* SPDX-License-Identifier: BSD-2-Clause */
/* The names and rates of the verbs' enums. The texts are libibverbs's, which programs match. */
#include "sim/verbs/newer_verbs.h"

static const char *name_at(const char *const *names, size_t count, size_t index)
{
	return index < count && names[index] ? names[index] : "unknown";
}

API const char *ibv_node_type_str(enum ibv_node_type node_type)
{
	static const char *const names[] = {
		NULL,
		"InfiniBand channel adapter",
		"InfiniBand switch",
		"InfiniBand router",
		"iWARP NIC",
		"usNIC",
		"usNIC UDP",
		"unspecified",
	};

	return name_at(names, ARRAY_SIZE(names), (size_t)node_type);
}

API const char *ibv_port_state_str(enum ibv_port_state port_state)
{
	static const char *const names[] = {
		"no state change (NOP)", "down", "init", "armed", "active", "active defer",
	};

	return name_at(names, ARRAY_SIZE(names), (size_t)port_state);
}

API const char *ibv_event_type_str(enum ibv_event_type event)
{
	static const char *const names[] = {
		"CQ error",
		"local work queue catastrophic error",
		"invalid request local work queue error",
		"local access violation work queue error",
		"communication established",
		"send queue drained",
		"path migrated",
		"path migration request error",
		"local catastrophic error",
		"port active",
		"port error",
		"LID change",
		"P_Key change",
		"SM change",
		"SRQ catastrophic error",
		"SRQ limit reached",
		"last WQE reached",
		"client reregistration",
		"GID table change",
		"WQ fatal",
		"Device link speed change",
	};

	return name_at(names, ARRAY_SIZE(names), (size_t)event);
}

API const char *ibv_wc_status_str(enum ibv_wc_status status)
{
	static const char *const names[] = {
		"success",
		"local length error",
		"local QP operation error",
		"local EE context operation error",
		"local protection error",
		"Work Request Flushed Error",
		"memory management operation error",
		"bad response error",
		"local access error",
		"remote invalid request error",
		"remote access error",
		"remote operation error",
		"transport retry counter exceeded",
		"RNR retry counter exceeded",
		"local RDD violation error",
		"remote invalid RD request",
		"aborted error",
		"invalid EE context number",
		"invalid EE context state",
		"fatal error",
		"response timeout error",
		"general error",
		"TM error",
		"TM software rendezvous",
	};

	return name_at(names, ARRAY_SIZE(names), (size_t)status);
}

API const char *ibv_wr_opcode_str(enum ibv_wr_opcode opcode)
{
	static const char *const names[] = {
		"rdma-write",
		"rdma-write-with-imm",
		"send",
		"send-with-imm",
		"rdma-read",
		"atomic-cmp-and-swp",
		"atomic-fetch-and-add",
		"local-inv",
		"bind-mw",
		"send-with-inv",
		"tso",
		"driver1",
		NULL,
		NULL,
		"flush",
		"atomic-write",
	};

	return name_at(names, ARRAY_SIZE(names), (size_t)opcode);
}

/* By enum ibv_rate. `multiple` is of 2.5 Gb/s, and -1 where libibverbs has none. */
static const struct {
	int multiple;
	int mbps;
} rates[] = {
	{ -1, -1 },	{ -1, -1 },	 { 1, 2500 },	  { 4, 10000 },	   { 12, 30000 },
	{ 2, 5000 },	{ 8, 20000 },	 { 16, 40000 },	  { 24, 60000 },   { 32, 80000 },
	{ 48, 120000 }, { -1, 14062 },	 { -1, 56250 },	  { -1, 112500 },  { -1, 168750 },
	{ -1, 25781 },	{ -1, 103125 },	 { -1, 206250 },  { -1, 309375 },  { 11, 28125 },
	{ 20, 53125 },	{ 160, 425000 }, { 240, 637500 }, { 320, 850000 }, { 480, 1275000 },
};

API int ibv_rate_to_mult(enum ibv_rate rate)
{
	return (size_t)rate < ARRAY_SIZE(rates) ? rates[rate].multiple : -1;
}

API int ibv_rate_to_mbps(enum ibv_rate rate)
{
	return (size_t)rate < ARRAY_SIZE(rates) ? rates[rate].mbps : -1;
}

API enum ibv_rate mult_to_ibv_rate(int mult)
{
	for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
		if (rates[i].multiple == mult)
			return mult < 0 ? IBV_RATE_MAX : (enum ibv_rate)i;
	return IBV_RATE_MAX;
}

API enum ibv_rate mbps_to_ibv_rate(int mbps)
{
	for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
		if (rates[i].mbps == mbps)
			return mbps < 0 ? IBV_RATE_MAX : (enum ibv_rate)i;
	return IBV_RATE_MAX;
}
