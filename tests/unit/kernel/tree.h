/* A made-up sysfs in a scratch folder, with the files that Linux 6.12 has. */
#pragma once

#include "base/macro.h"

/* As cmocka's fixtures. The state is the root: four CPUs at 4 GHz, two to a package, and no PMU. */
int tree_set_up(void **state);
int tree_tear_down(void **state);

#define TREE_TEST(name) cmocka_unit_test_setup_teardown(name, tree_set_up, tree_tear_down)

/* @files is "path=text", separated by spaces. */
void tree_add_cpu_files(const char *root, const char *files);
void tree_add_pmu(const char *root, const char *name, unsigned type, const char *files);

#define CORE_FORMATS "format/event=config:0-7 format/umask=config:8-15 "
