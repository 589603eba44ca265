// SPDX-License-Identifier: BSD-2-Clause
/* What ibacm's state means for programs. */
#include "../ibacm.h"

#include <limits.h>

#include "checks.h"
#include "common/clock.h"
#include "common/settings.h"

static bool has_infiniband(const struct report *report)
{
	for (size_t i = 0; i < report->port_count; i++) {
		if (report->ports[i].is_infiniband)
			return true;
	}
	return false;
}

void check_ibacm(struct report *report)
{
	const struct ibacm ibacm = ibacm_probe_in(
		settings_acm_dir(), (int)(settings_acm_timeout() / NS_PER_MS), INT_MAX);

	report->ibacm = ibacm_state_name(ibacm.state);
	if (ibacm.state == IBACM_ABSENT && has_infiniband(report))
		add_finding(report, SEVERITY_NOTE, "ibacm-absent", "ibacm",
			    textf("it is not running, so each route to another port costs a "
				  "query to the subnet administrator"),
			    textf("on a large subnet, run systemctl start ibacm on each host"));
	else if (ibacm.state == IBACM_SILENT)
		add_finding(report, SEVERITY_WARNING, "ibacm-silent", "ibacm",
			    textf("it does not answer, so each lookup waits %d ms in vain",
				  ibacm.timeout_ms),
			    textf("run systemctl restart ibacm, or set RDMACM_ACM_TIMEOUT_MS=0"));
	else if (ibacm.state == IBACM_UNUSABLE)
		add_finding(report, SEVERITY_WARNING, "ibacm-unusable", "ibacm",
			    textf("cannot %s: %s", ibacm.attempt.step, ibacm.attempt.cause),
			    textf("check ibacm.sock and ibacm.port in %s, and restart ibacm",
				  ibacm.directory));
}
