/* SPDX-License-Identifier: BSD-2-Clause */
/* Making devices, and plugging them in and out. */
#ifndef SIM_DAEMON_DEVICES_H
#define SIM_DAEMON_DEVICES_H

#include "sim/daemon/script.h"

/*
 * The library asks ibacm about no loopback address, so the InfiniBand port also has the link-local
 * one that IPoIB makes of its GUID. It comes first, so that ::1 is chosen over it.
 */
#define SIM_DEFAULT_DEVICES \
	"ib address fe80::202:0:1:1 address loopback; roce address host address loopback"

/* Takes ib|roce [name NAME] [address ADDRESS]... [port [address ADDRESS]...] */
int devices_declare(struct script *script);

int devices_command(struct script *script);

#endif
