/* The caching and home agents: a box of four counters for each slice of the last-level cache. */
#pragma once

#include "machine.h"

#define CHA_EVENT     BITS64(7, 0)
#define CHA_UMASK     BITS64(15, 8)
#define SKX_STATES    BITS64(26, 17) /* in the first filter */
#define EVENT_INGRESS 0x11U
#define EVENT_LOOKUP  0x34U
#define EVENT_INSERTS 0x35U
#define EVENT_PENDING 0x36U

/*
 * How often an event occurs in a millisecond, on a box of weight 1. @encoding is the control
 * register without its enable bits.
 */
uint64_t cha_event_rate(enum uncore uncore, uint64_t encoding, const uint64_t filters[2]);
bool cha_event_is_clock(enum uncore uncore, uint64_t encoding);
bool cha_event_needs_first_counter(enum uncore uncore, uint64_t encoding);
