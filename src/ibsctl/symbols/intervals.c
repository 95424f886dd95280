#include "intervals.h"

static int compare_starts(const void *a, const void *b, void *userdata UNUSED)
{
	const struct interval *left = a;
	const struct interval *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

GTree *intervals_new(void)
{
	return g_tree_new_full(compare_starts, NULL, g_free, NULL);
}

struct interval *intervals_floor(GTree *intervals, uint64_t address)
{
	GTreeNode *above = g_tree_upper_bound(intervals, &(struct interval){ .start = address });
	GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(intervals);

	return node ? g_tree_node_key(node) : NULL;
}

void *intervals_get(GTree *intervals, uint64_t address)
{
	const struct interval *interval = intervals_floor(intervals, address);

	return interval && address < interval->end ? interval->value : NULL;
}

static void insert(GTree *intervals, struct interval interval)
{
	g_tree_insert(intervals, g_memdup2(&interval, sizeof(interval)), NULL);
}

void intervals_put(GTree *intervals, uint64_t start, uint64_t end, void *value)
{
	struct interval *old;

	if (start >= end)
		return;
	while ((old = intervals_floor(intervals, end - 1)) && old->end > start) {
		if (old->end > end)
			insert(intervals, (struct interval){ end, old->end, old->value });
		if (old->start < start)
			old->end = start;
		else
			g_tree_remove(intervals, old);
	}
	insert(intervals, (struct interval){ start, end, value });
}
