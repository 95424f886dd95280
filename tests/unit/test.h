/* cmocka, and what every test needs beside it. */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/macro.h"

#define TEST(name) static void name(void **state UNUSED)

#define assert_contains(text, part)                                      \
	do {                                                             \
		if (!strstr(text, part))                                 \
			fail_msg("\"%s\" lacks \"%s\"", (text), (part)); \
	} while (0)

/* A file of the published captures. Skips the test where they are not at hand. */
static inline char *data_path(const char *name)
{
	const char *dir = g_getenv("IBSD_DATA_DIR");

	if (!dir || !*dir) {
		print_message("needs the published captures: meson configure -Ddata_dir=DIR\n");
		skip();
	}
	return g_build_filename(dir, name, NULL);
}

static inline char *source_path(const char *name)
{
	return g_build_filename(g_getenv("IBSD_SOURCE_DIR"), name, NULL);
}
