/* The kernel's msr driver: DIR/N/msr, with the register's number as the file offset. */
#pragma once

#include "msr/backend.h"

#define MSR_DEV_DEFAULT_DIR "/dev/cpu"

/*
 * Never fails: what is wrong with the devices is each CPU's own affair, may be mended later, and
 * is reported by the gate. @root is as for msr_host_new().
 */
struct msr_backend *msr_dev_new(const char *dir, const char *root);
