// SPDX-License-Identifier: BSD-2-Clause
/* Usage: answer [FD]. Answers one question on FD or, as a service of inetd does, through stdio. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

int main(int argc, char **argv)
{
	const int fd = argc > 1 ? (int)strtol(argv[1], NULL, 10) : -1;
	char text[sizeof("question")] = "";

	if (fd < 0) {
		return !fgets(text, sizeof(text), stdin) || strcmp(text, "question") != 0 ||
		       printf("answer") < 0 || fflush(stdout);
	}
	return recv(fd, text, sizeof(text) - 1, MSG_WAITALL) < 0 || strcmp(text, "question") != 0 ||
	       send(fd, "answer", strlen("answer"), 0) < 0;
}
