// SPDX-License-Identifier: BSD-2-Clause
/* Prints the path of each object that the loader has loaded. */
#include <link.h>
#include <stdio.h>

static int print(struct dl_phdr_info *object, size_t size, void *data)
{
	(void)size;
	(void)data;
	printf("loaded %s\n", object->dlpi_name);
	return 0;
}

int main(void)
{
	return dl_iterate_phdr(print, NULL);
}
