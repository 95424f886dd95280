/* Register-level models of CPUs, behind the backend interface. */
#pragma once

#include "msr/backend.h"

/* @spec is what follows "sim:" in a backend's name: CPU[,cpus=N][,OPTION...]. */
int sim_open(const char *spec, struct msr_backend **ret, struct reason *why);
