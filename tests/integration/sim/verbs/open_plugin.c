// SPDX-License-Identifier: BSD-2-Clause
/* Opens a plugin beside itself, which works only if dlopen() sees this program as its caller. */
#ifdef PLUGIN
const int plugin = 1;
#else
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
	if (dlopen("$ORIGIN/plugin.so", RTLD_NOW))
		return 0;
	puts(dlerror());
	return 1;
}
#endif
