/* The records of a perf.data file or pipe, in the order in which they were written. */
#pragma once

#include <stdio.h>

#include "perf_header.h"

typedef int (*perf_record_handler)(const struct perf_event_header *record, struct perf_cursor body,
				   void *userdata, struct reason *why);

/*
 * Fills in @header as soon as it can be known, and hands on the records, out of their compression.
 * A file that ends early is no error: it sets *ret_cut_short.
 */
int perf_file_read(FILE *file, struct perf_header *header, perf_record_handler handler,
		   void *userdata, bool *ret_cut_short, struct reason *why);
