/* SPDX-License-Identifier: BSD-2-Clause */
/* Running the command, and leaving none of its processes behind. */
#ifndef SIM_LAUNCHER_COMMAND_H
#define SIM_LAUNCHER_COMMAND_H

/* Returns its wait status once all its descendants have gone. */
int command_run(char *const argv[]);

/* Ends this process in the way that a wait status describes. */
_Noreturn void exit_like(int status);

#endif
