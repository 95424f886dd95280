/* Stands in for libFuzzer: runs the target once on each file of a folder. */
#include <stdio.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
	g_autoptr(GDir) listing = argc == 2 ? g_dir_open(argv[1], 0, NULL) : NULL;
	unsigned count = 0;

	for (const char *name; listing && (name = g_dir_read_name(listing)); count++) {
		g_autofree char *path = g_build_filename(argv[1], name, NULL);
		g_autofree char *data = NULL;
		size_t size;

		if (g_file_test(path, G_FILE_TEST_IS_DIR))
			continue;
		fprintf(stderr, "%s\n", path);
		if (!g_file_get_contents(path, &data, &size, NULL))
			return 1;
		LLVMFuzzerTestOneInput((const uint8_t *)data, size);
	}
	if (count == 0)
		fprintf(stderr, "usage: %s FOLDER-OF-INPUTS\n", argv[0]);
	return count == 0;
}
