// SPDX-License-Identifier: BSD-2-Clause
/* Reads what /proc shows of a process. Nothing that the process controls is trusted. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sample.h"

#define FILE_LINK "/memfd:" STAT_FILE_NAME " (deleted)"

enum {
	BATCH = 128,
	MOST_REREADS = 1000,
};

struct path {
	char text[sizeof("/proc/2147483647/task/2147483647/maps") + NAME_MAX];
};

static struct path path_in(const struct path *directory, const char *name)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "%.36s/%s", directory->text, name);
	return path;
}

/* Once a process's main thread has ended, only its other threads show mappings and descriptors. */
static struct path find_live_thread(pid_t pid)
{
	struct path tasks, path;
	const struct dirent *entry;
	DIR *threads;
	char byte;

	snprintf(path.text, sizeof(path.text), "/proc/%d", pid);
	tasks = path_in(&path, "task");
	threads = opendir(tasks.text);
	while (threads && readlink(path_in(&path, "root").text, &byte, 1) < 0 &&
	       (entry = readdir(threads)))
		path = path_in(&tasks, entry->d_name);
	if (threads)
		closedir(threads);
	return path;
}

/* Returns false if the process has mapped neither the file nor the preload library. */
static bool read_mappings(const struct path *directory, struct process *process, bool *maps_file)
{
	FILE *maps = fopen(path_in(directory, "maps").text, "re");
	char *line = NULL;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0) {
		*maps_file |= strstr(line, FILE_LINK) != NULL;
		process->is_preloaded |= strstr(line, "/librspreload.so") != NULL;
	}
	free(line);
	if (maps)
		fclose(maps);
	return *maps_file || process->is_preloaded;
}

/* The descriptor could be anything by now, and merely opening a device may have effects. */
static int open_memfd(int descriptors, const char *name)
{
	const int handle = openat(descriptors, name, O_PATH | O_CLOEXEC);
	char path[sizeof("/proc/self/fd/2147483647")];
	char link[sizeof(FILE_LINK) + 1] = "";
	struct stat status;
	int fd = -1;

	if (handle < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	if (readlink(path, link, sizeof(link) - 1) > 0 && !strcmp(link, FILE_LINK) &&
	    !fstat(handle, &status) && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(handle);
	if (fd >= 0 && fcntl(fd, F_GET_SEALS) < 0) {
		close(fd);
		return -1;
	}
	return fd;
}

static size_t read_slots(int fd, size_t first, union stat_slot *slots, size_t count)
{
	const ssize_t size =
		pread(fd, slots, count * sizeof(*slots), (off_t)(first * sizeof(*slots)));

	return size < 0 ? 0 : (size_t)size / sizeof(*slots);
}

/* Two reads that agree cannot have overlapped a change, unless the sequence is odd. */
static bool is_settled(const struct stat_record *one, const struct stat_record *other)
{
	return one->sequence == other->sequence && one->sequence % 2 == 0 &&
	       !memcmp((const char *)&one->identity, (const char *)&other->identity,
		       sizeof(one->identity));
}

static void add_record(struct inspection *inspection, const struct stat_record *record)
{
	struct stat_identity *identity;

	if (record->identity.kind == STAT_FREE || record->identity.kind > STAT_TCP)
		return;
	inspection->records =
		array_grow(inspection->records, inspection->record_count, sizeof(*record));
	memcpy(&inspection->records[inspection->record_count], record, sizeof(*record));
	identity = &inspection->records[inspection->record_count++].identity;
	identity->device[sizeof(identity->device) - 1] = '\0';
	identity->reason[sizeof(identity->reason) - 1] = '\0';
}

static void read_records(int fd, struct inspection *inspection)
{
	static union stat_slot one[BATCH], other[BATCH];
	unsigned int rereads = 0;
	size_t count = BATCH;

	for (size_t first = 1; first < STAT_MOST_SLOTS && count == BATCH; first += BATCH) {
		count = read_slots(fd, first, one, BATCH);
		count = read_slots(fd, first, other, count);
		for (size_t i = 0; i < count; i++) {
			/* A process that is stopped in a change never settles, and is read as it
			 * is. */
			while (!is_settled(&one[i].record, &other[i].record) &&
			       rereads++ < MOST_REREADS) {
				read_slots(fd, first + i, &one[i], 1);
				read_slots(fd, first + i, &other[i], 1);
			}
			add_record(inspection, &other[i].record);
		}
	}
}

/* The process's id in its own PID namespace, which is the last on the line. */
static pid_t read_own_pid(pid_t pid)
{
	char path[sizeof("/proc/2147483647/status")];
	char *line = NULL;
	size_t size = 0;
	FILE *status;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	status = fopen(path, "re");
	while (status && getline(&line, &size, status) > 0)
		if (!strncmp(line, "NStgid:\t", strlen("NStgid:\t")))
			pid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
	free(line);
	if (status)
		fclose(status);
	return pid;
}

static void read_file(int descriptors, const char *name, struct inspection *inspection)
{
	struct stat_header *header = &inspection->process.header;
	const int fd = open_memfd(descriptors, name);
	union stat_slot slot;

	if (fd < 0)
		return;
	inspection->has_file = true;
	/* A version of 0 belongs to a file that is being created. */
	if (!read_slots(fd, 0, &slot, 1))
		slot.header.version = 0;
	inspection->has_other_layout |= slot.header.version > STAT_VERSION;
	if (slot.header.version == STAT_VERSION) {
		/* Of an inherited file, only the reason is also the child's. */
		memcpy(header->reason, slot.header.reason, sizeof(header->reason));
		if (slot.header.pid == read_own_pid(inspection->process.pid)) {
			*header = slot.header;
			read_records(fd, inspection);
		}
		header->reason[sizeof(header->reason) - 1] = '\0';
	}
	close(fd);
}

static void read_descriptors(const struct path *directory, struct inspection *inspection)
{
	DIR *descriptors = opendir(path_in(directory, "fd").text);
	const struct dirent *entry;

	while (descriptors && (entry = readdir(descriptors))) {
		static const char socket_prefix[] = "socket:[";
		char link[sizeof(FILE_LINK) + sizeof("18446744073709551615")] = "";

		if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof(link) - 1) < 0)
			continue;
		if (!strcmp(link, FILE_LINK) && !inspection->process.header.version)
			read_file(dirfd(descriptors), entry->d_name, inspection);
		if (strncmp(link, socket_prefix, strlen(socket_prefix)) != 0)
			continue;
		inspection->inodes =
			array_grow(inspection->inodes, inspection->inode_count, sizeof(uint64_t));
		inspection->inodes[inspection->inode_count++] =
			strtoull(link + strlen(socket_prefix), NULL, 10);
	}
	if (descriptors)
		closedir(descriptors);
}

/* A name may hold any byte, and a newline too. */
static struct line read_command(pid_t pid)
{
	char path[sizeof("/proc/2147483647/comm")];
	struct line name = { "" };
	ssize_t size = 0;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		size = read(fd, name.text, sizeof(name.text));
		close(fd);
	}
	name.text[MAX(size, 1) - 1] = '\0';
	return name;
}

bool process_inspect(pid_t pid, struct inspection *inspection)
{
	const struct path directory = find_live_thread(pid);
	bool maps_file = false;

	*inspection = (struct inspection){ .process.pid = pid };
	if (!read_mappings(&directory, &inspection->process, &maps_file))
		return false;
	inspection->process.command = read_command(pid);
	inspection->thread = (pid_t)strtol(strrchr(directory.text, '/') + 1, NULL, 10);
	read_descriptors(&directory, inspection);
	inspection->process.has_lost_file = maps_file && !inspection->has_file;
	return true;
}
