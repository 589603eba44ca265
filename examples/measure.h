/* SPDX-License-Identifier: BSD-2-Clause */
/* A clock, the standard message sizes, and the table of results. */
#ifndef EXAMPLES_MEASURE_H
#define EXAMPLES_MEASURE_H

#include <stdbool.h>
#include <stdint.h>

#define FIRST_SIZE 64

struct trial {
	const char *kind; /* "lat" or "bw" in a series; NULL if the user chose the numbers */
	uint32_t size;	  /* of a message */
	uint32_t count;	  /* messages in a burst */
	uint32_t rounds;
};

/* Seconds since some fixed moment. */
double now(void);

/* 64, 128, 192, 256, 384, 512 and so on. */
uint32_t next_size(uint32_t size);
/* A member of the standard series: messages go back and forth for latency, or else in one burst. */
struct trial standard_trial(uint32_t size, bool latency);

void print_heading(void);
/* @messages counts the messages that arrived, in both directions. */
void print_result(const struct trial *trial, uint64_t messages, double seconds);

#endif
