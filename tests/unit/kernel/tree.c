#include "tree.h"

#include <ftw.h>
#include <stdio.h>

#include "test.h"

static void add_files(const char *dir, const char *files)
{
	g_auto(GStrv) items = g_strsplit(files, " ", -1);

	for (char **item = items; *item; item++) {
		if (!**item)
			continue;

		g_auto(GStrv) parts = g_strsplit(*item, "=", 2);
		g_autofree char *path = g_build_filename(dir, parts[0], NULL);
		g_autofree char *parent = g_path_get_dirname(path);
		g_autofree char *line = g_strconcat(parts[1], "\n", NULL);

		assert_int_equal(g_mkdir_with_parents(parent, 0755), 0);
		assert_true(g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_NONE, 0644,
						     NULL));
	}
}

void tree_add_cpu_files(const char *root, const char *files)
{
	g_autofree char *dir = g_strconcat(root, "/sys/devices/system/cpu", NULL);

	add_files(dir, files);
}

void tree_add_pmu(const char *root, const char *name, unsigned type, const char *files)
{
	g_autofree char *dir = g_strconcat(root, "/sys/bus/event_source/devices/", name, NULL);
	g_autofree char *all = g_strdup_printf("type=%u %s", type, files);

	add_files(dir, all);
}

int tree_set_up(void **state)
{
	*state = g_dir_make_tmp("ibsd-sysfs-XXXXXX", NULL);
	tree_add_cpu_files(*state, "present=0-3 online=0-3");
	for (unsigned cpu = 0; cpu < 4; cpu++) {
		g_autofree char *files = g_strdup_printf("cpu%u/topology/physical_package_id=%u "
							 "cpu%u/cpufreq/cpuinfo_max_freq=4000000",
							 cpu, cpu / 2, cpu);

		tree_add_cpu_files(*state, files);
	}
	return 0;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

int tree_tear_down(void **state)
{
	g_autofree char *root = *state;

	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
