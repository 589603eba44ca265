/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel refuses a route query only when short of memory or in a race, so that is injected. */
#ifndef TEST_REFUSAL_H
#define TEST_REFUSAL_H

/* The next RESOLVE_ROUTE command, from any thread, fails with this errno. */
void refuse_next_route_query(int error);

#endif
