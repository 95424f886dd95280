#include "gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define WITH_GZIP_HEADER 16 /* added to the window's bits */
#define MEMORY_LEVEL     8  /* zlib's default */

struct gzip {
	struct output *output;
	z_stream stream;
	int error;
	struct reason why;
};

struct gzip *gzip_new(struct output *output)
{
	struct gzip *gzip = g_new0(struct gzip, 1);

	gzip->output = output;
	if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
			 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	return gzip;
}

void gzip_free(struct gzip *gzip)
{
	if (gzip)
		(void)deflateEnd(&gzip->stream);
	g_free(gzip);
}

static void drain(struct gzip *gzip, int flush)
{
	uint8_t buffer[16384];

	while (gzip->error == 0) {
		gzip->stream.next_out = buffer;
		gzip->stream.avail_out = sizeof(buffer);
		(void)deflate(&gzip->stream, flush);
		gzip->error = output_write(gzip->output, buffer,
					   sizeof(buffer) - gzip->stream.avail_out, &gzip->why);
		if (gzip->stream.avail_out)
			break;
	}
}

void gzip_write(struct gzip *gzip, const void *data, size_t size)
{
	gzip->stream.next_in = data;
	gzip->stream.avail_in = (unsigned)size;
	drain(gzip, Z_NO_FLUSH);
}

int gzip_finish(struct gzip *gzip, struct reason *why)
{
	drain(gzip, Z_FINISH);
	return gzip->error < 0 ? refuse(why, gzip->error, "%s", gzip->why.text) : 0;
}
