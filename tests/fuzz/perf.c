/* A perf.data file, in the file format or the pipe format. */
#include "imported.h"

struct bytes {
	const void *data;
	size_t size;
};

static int from_perf(const void *input, const struct line_sink *sink, struct reason *why)
{
	const struct bytes *bytes = input;

	return import_perf_buffer(bytes->data, bytes->size, sink, why);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_import(from_perf, &(struct bytes){ data, size });
	return 0;
}
