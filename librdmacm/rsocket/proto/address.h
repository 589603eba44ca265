/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Addresses as the application gives and sees them. Inside the library a mapped IPv4 address is a
 * plain AF_INET one, because the connection manager knows no others. No I/O.
 */
#ifndef RSOCKET_PROTO_ADDRESS_H
#define RSOCKET_PROTO_ADDRESS_H

#include "common/sockaddr.h"

union sockaddr_any address_unmap(const union sockaddr_any *addr);

/* Maps an AF_INET address if the socket's family is AF_INET6. */
union sockaddr_any address_map(int family, const union sockaddr_any *addr);

union sockaddr_any address_wildcard(int family, __be16 port);

/* Turns a wildcard into the loopback address, which is what it means as a destination. */
void address_wildcard_to_loopback(union sockaddr_any *addr);

/* Compares the host and the port. */
bool address_equals(const union sockaddr_any *a, const union sockaddr_any *b);

/* Checks an address that was given to a socket of this family. */
int address_import(int family, const struct sockaddr *given, socklen_t size,
		   union sockaddr_any *addr);

/* Stores as much of the address as fits, and its full size, as getsockname() does. */
int address_export(int family, const union sockaddr_any *addr, struct sockaddr *to,
		   socklen_t *size);

#endif
