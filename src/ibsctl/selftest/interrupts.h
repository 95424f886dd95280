/* The table in /proc/interrupts. */
#pragma once

#include "base/macro.h"

/* Only CPUs that are online have a column. False if @table has no such row or column. */
bool interrupts_find(const char *table, const char *row, unsigned cpu, uint64_t *ret);
