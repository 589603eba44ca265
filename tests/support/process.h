/* SPDX-License-Identifier: BSD-2-Clause */
/* The test process: its descriptors, threads, clock, environment and children. */
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define CHANNEL_NODE "/dev/infiniband/rdma_cm"
#define WATCH_THREAD "rdmacm-devices"
#define VERBS_NODES  "/dev/infiniband/uverbs"

/* Reads as much as fits, and ends it with a NUL. False if the file cannot be read. */
bool read_text_file(const char *path, char *text, size_t size);

/* Counts the open descriptors whose path starts with this; "" counts all. */
int count_descriptors(const char *path_prefix);
void await_descriptors(const char *path_prefix, int count);
/* Counts those that an exec would leave open. */
int count_inheritable_descriptors(void);

struct descriptor_list {
	int count;
	char text[4096]; /* a line for each descriptor, as far as they fit */
};

/* Lists what count_descriptors("") counts, so that a failure can name the leak. */
struct descriptor_list list_descriptors(void);
struct descriptor_list descriptors_opened_since(const struct descriptor_list *earlier);

/* Leaves out the thread that watches idle devices, which lasts as long as they do. */
int count_threads(void);
int count_threads_named(const char *name);
void await_no_thread_named(const char *name);
void await_single_thread(void);
/* Each command to the kernel's connection manager is one write. Check's assertions write too. */
long count_writes(void);

/* These two read CLOCK_MONOTONIC. */
int64_t now_us(void);
int64_t now_ms(void);

/* Sleeps in steps, so that other threads get to run even if the guest stalls for that long. */
void let_other_threads_run(int ms);

/* A handler that only interrupts a call, which SIG_IGN would not. */
static inline void ignore_signal(int number)
{
	(void)number;
}

/* Returns the number in an environment variable, or the fallback if the variable is not set. */
unsigned int numeric_variable(const char *name, unsigned int fallback);

/* These two wait for a child, and fail the test if the child does anything else. */
void await_stop(pid_t process);
void await_clean_exit(pid_t process);

/* These run a program or a shell command, which must succeed. */
#define run_program(...) run_arguments((const char *const[]){ __VA_ARGS__, NULL })
void run_arguments(const char *const *arguments);
void shell(const char *command);

#endif
