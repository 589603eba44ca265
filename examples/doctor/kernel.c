// SPDX-License-Identifier: BSD-2-Clause
/* Whether the kernel has what RDMA needs. */
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "checks.h"

static bool need(struct report *report, const char *pattern, const char *code, const char *problem,
		 const char *fix)
{
	if (exists(pattern))
		return true;
	add_finding(report, SEVERITY_ERROR, code, "kernel", textf("%s", problem), textf("%s", fix));
	return false;
}

/* Most kernels load the modules when a program first needs them. */
static void trigger_module_loading(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (channel)
		rdma_destroy_event_channel(channel);
}

bool check_simulator(struct report *report)
{
	const char *fabric = getenv("RDMA_SIM_FABRIC");

	if (!fabric || !fabric[0])
		return false;
	add_finding(report, SEVERITY_NOTE, "simulated", "kernel",
		    textf("rdma-sim stands in for it, so the ports are simulated ones"),
		    textf("to check this machine, run this without rdma-sim"));
	return true;
}

bool check_kernel(struct report *report)
{
	static const char manager[] = "/sys/class/misc/rdma_cm";
	static const char verbs[] = "/sys/class/infiniband_verbs";
	const bool had_manager = exists(manager);
	bool has_verbs;

	if (!need(report, "/sys/class", "no-sysfs",
		  "/sys is not mounted, so no device can be found", "mount -t sysfs sysfs /sys") ||
	    !need(report, "/sys/class/infiniband", "no-kernel-rdma",
		  "it has no RDMA support, or none is loaded",
		  "on the host, run modprobe -a ib_uverbs rdma_ucm, and load the adapter's driver; "
		  "if there are no such modules, use a kernel with CONFIG_INFINIBAND"))
		return false;

	if (!had_manager || !exists(verbs))
		trigger_module_loading();
	has_verbs = need(report, verbs, "no-ib-uverbs",
			 "ib_uverbs is not loaded, so programs cannot use any device",
			 "on the host, run modprobe ib_uverbs");
	if (need(report, manager, "no-rdma-ucm",
		 "rdma_ucm is not loaded, so programs cannot reach the connection manager",
		 "on the host, run modprobe rdma_ucm, and list it in /etc/modules-load.d") &&
	    !had_manager)
		add_finding(report, SEVERITY_NOTE, "rdma-ucm-on-demand", "kernel",
			    textf("rdma_ucm was not loaded until this program asked for it"),
			    textf("list it in /etc/modules-load.d if containers need its node"));

	return need(report, "/sys/class/infiniband/*", "no-device", "it shows no RDMA device",
		    "load the adapter's driver, such as mlx5_ib; with no adapter, run rdma link "
		    "add "
		    "rxe0 type rxe netdev INTERFACE; in a container, check rdma system show "
		    "netns") &&
	       has_verbs;
}
