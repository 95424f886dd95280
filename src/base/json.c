#include "base/json.h"

static int append(const char *piece, size_t size, void *text)
{
	g_string_append_len(text, piece, (gssize)size);
	return 0;
}

void json_append_line(GString *text, json_t *record)
{
	(void)json_dump_callback(record, append, text, JSON_COMPACT | JSON_REAL_PRECISION(12));
	g_string_append_c(text, '\n');
	json_decref(record);
}
