/* For the reader's unit tests and its fuzzer, which both compare readings of one text. */
#pragma once

#include "format/reader.h"

/* Feeds @text to a reader, @piece bytes at a time, and ends it. Returns as the reader does. */
static inline int read_in_pieces(struct record_parser *parser, const char *text, size_t size,
				 size_t piece, bool *ret_cut_short, struct reason *why)
{
	int r = 0;

	for (size_t done = 0; r == 0 && done < size; done += piece)
		r = record_parser_feed(parser, text + done, MIN(piece, size - done), why);
	return r == 0 ? record_parser_finish(parser, ret_cut_short, why) : r;
}
