/* The guard's command line. A command gets the words after its name, and returns an exit status. */
#pragma once

#include "common/base/error.h"

typedef int guard_command(int argc, char **argv, struct error *err);

guard_command command_serve;
guard_command command_undo;
guard_command command_reopen;
guard_command command_load;
guard_command command_hold;
guard_command command_gate;
guard_command command_denials;
guard_command command_selftest;
guard_command command_checks;
guard_command command_job;
