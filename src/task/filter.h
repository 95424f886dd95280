#pragma once

#include "process.h"

/* tasks_check_filter(), for a filter that has a pid. */
int task_filter_bind(struct task_filter *filter, struct processes *table, struct reason *why);
