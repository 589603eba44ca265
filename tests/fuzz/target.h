/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>

/* Aborts if a parser breaks one of its promises. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* How many inputs each parser has accepted. */
extern unsigned long accepted_replies;
extern unsigned long accepted_headers;

#endif
