/*
 * Intel's uncore has a global freeze, which some tools leave set and Linux's driver never looks at.
 * Its events then seem to run, and count nothing.
 */
#pragma once

#include "sources/perf_source.h"

/* Counts the plan's clock for a moment. */
bool uncore_is_frozen(const struct event_plan *plan);
