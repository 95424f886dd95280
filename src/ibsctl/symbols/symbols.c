/* What a recording has told of its processes: their mappings, and the objects behind those. */
#include "symbols.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "state.h"

#define MAX_WARNINGS 10U

static void process_free(void *data)
{
	struct process *process = data;

	g_tree_unref(process->mappings);
	g_tree_unref(process->labels);
	g_free(process);
}

static const char *keep_text(struct symbols *symbols, const char *text)
{
	return text ? g_string_chunk_insert_const(symbols->texts, text) : NULL;
}

static void *keep(struct symbols *symbols, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(symbols->owned, copy);
	return copy;
}

/* Takes over @key. */
static struct image *image_for(struct symbols *symbols, char *key, enum object_kind kind,
			       const char *path)
{
	struct image *image = g_hash_table_lookup(symbols->images, key);

	if (image) {
		g_free(key);
		return image;
	}
	image = g_new0(struct image, 1);
	image->object.kind = kind;
	image->object.path = keep_text(symbols, path);
	image->object.name =
		keep_text(symbols, kind == OBJECT_FILE ? strrchr(path, '/') + 1 : path);
	image->symfs = symbols->symfs;
	image->boot = symbols->boot;
	image->pid = UNKNOWN_PID;
	g_hash_table_insert(symbols->images, key, image);
	g_ptr_array_add(symbols->images_in_order, image);
	return image;
}

int check_symfs(const char *symfs, struct reason *why)
{
	if (symfs && !g_file_test(symfs, G_FILE_TEST_IS_DIR))
		return refuse(why, -EINVAL, "--symfs takes a folder, and '%s' is none", symfs);
	return 0;
}

struct symbols *symbols_new(const char *symfs)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->texts = g_string_chunk_new(4096);
	symbols->symfs = keep_text(symbols, symfs);
	symbols->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
	symbols->images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	symbols->images_in_order = g_ptr_array_new();
	symbols->labelled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	symbols->places = places_new();
	symbols->owned = g_ptr_array_new_with_free_func(g_free);
	symbols->unknown = image_for(symbols, g_strdup("unknown"), OBJECT_UNKNOWN, "[unknown]");
	symbols_set_boot_id(symbols, NULL);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	for (guint i = 0; i < symbols->images_in_order->len; i++)
		image_free(symbols->images_in_order->pdata[i]);
	g_ptr_array_unref(symbols->images_in_order);
	g_hash_table_unref(symbols->images);
	g_hash_table_unref(symbols->processes);
	g_hash_table_unref(symbols->labelled);
	g_hash_table_unref(symbols->places);
	g_ptr_array_unref(symbols->owned);
	g_string_chunk_free(symbols->texts);
	g_free(symbols);
}

void symbols_set_boot_id(struct symbols *symbols, const char *boot_id)
{
	g_autofree char *ours = boot_id ? read_boot_id() : NULL;

	symbols->boot_id = keep_text(symbols, boot_id ? boot_id : "");
	symbols->boot = BOOT_UNKNOWN;
	if (ours)
		symbols->boot = strcmp(ours, boot_id) == 0 ? BOOT_THIS : BOOT_OTHER;
	symbols->kernel = image_for(symbols, g_strconcat("kernel ", symbols->boot_id, NULL),
				    OBJECT_KERNEL, "[kernel]");
	symbols->generation++;
}

void symbols_set_clock(struct symbols *symbols, uint64_t time, int64_t unix_seconds)
{
	symbols->start_time = time;
	symbols->start_unix_seconds = unix_seconds;
}

void symbols_forget_host(struct symbols *symbols)
{
	g_hash_table_remove_all(symbols->processes);
	symbols->recording++;
	symbols_set_clock(symbols, 0, 0);
	symbols_set_boot_id(symbols, NULL);
}

struct process *process_for(struct symbols *symbols, uint32_t pid)
{
	struct process *process = find_process(symbols, pid);

	if (!process) {
		process = g_new0(struct process, 1);
		process->mappings = intervals_new();
		process->labels = intervals_new();
		g_hash_table_insert(symbols->processes, GUINT_TO_POINTER(pid), process);
	}
	return process;
}

static bool names_a_file(const char *path)
{
	static const char *const memory[] = { "//", "/memfd:", "/dev/zero", "/anon_hugepage",
					      "/SYSV" };

	for (size_t i = 0; i < G_N_ELEMENTS(memory); i++)
		if (g_str_has_prefix(path, memory[i]))
			return false;
	return path[0] == '/';
}

static int64_t unix_seconds_at(const struct symbols *symbols, uint64_t time)
{
	if (!symbols->start_unix_seconds || time < symbols->start_time)
		return symbols->start_unix_seconds;
	return symbols->start_unix_seconds + (int64_t)((time - symbols->start_time) / NS_PER_S);
}

static struct image *file_image(struct symbols *symbols, const struct map *map)
{
	const char *build_id = map->build_id && *map->build_id ? map->build_id : NULL;
	char *key = build_id ? g_strdup_printf("file %s %s", build_id, map->path)
			     : g_strdup_printf("path %u %s %s", symbols->recording,
					       map->root ? map->root : "", map->path);
	struct image *image = image_for(symbols, key, OBJECT_FILE, map->path);
	const char *root = keep_text(symbols, map->root);

	image->object.build_id = keep_text(symbols, build_id);
	if (!image->mapped_at)
		image->mapped_at = unix_seconds_at(symbols, map->time);
	/* A root goes with its process. Another process of the container may still be there. */
	if (root && root != image->root && !image->binary) {
		image->root = root;
		image->searched = false;
	}
	return image;
}

static struct image *anonymous_image(struct symbols *symbols, const struct map *map)
{
	/* A 32-bit process has another vDSO than ours. */
	if (strcmp(map->path, VDSO_PATH) == 0)
		return map->start > UINT32_MAX
			       ? image_for(symbols, g_strconcat("vdso ", symbols->boot_id, NULL),
					   OBJECT_ANONYMOUS, VDSO_PATH)
			       : image_for(symbols, g_strdup("vdso32"), OBJECT_ANONYMOUS,
					   "[vdso32]");

	char *key = g_strdup_printf("memory %u %u %s", symbols->recording, map->pid, map->path);
	struct image *image = image_for(symbols, key, OBJECT_ANONYMOUS, map->path);
	if (!*map->path || strcmp(map->path, "//anon") == 0)
		image->object.name = keep_text(symbols, "[anon]");
	image->pid = map->pid;
	image->root = keep_text(symbols, map->root);
	return image;
}

void symbols_add_map(struct symbols *symbols, const struct map *map)
{
	struct image *image =
		names_a_file(map->path) ? file_image(symbols, map) : anonymous_image(symbols, map);
	struct mapping mapping = { map->start, map->end, map->offset, &image->object, map->data };
	struct process *process = process_for(symbols, map->pid);

	intervals_put(process->mappings, map->start, map->end,
		      keep(symbols, &mapping, sizeof(mapping)));
	if (!map->data && process->located_in == symbols->generation)
		symbols->generation++;
}

void symbols_add_range(struct symbols *symbols, const struct named_range *range)
{
	char *key = g_strdup_printf("%u %s", range->pid, range->name);
	struct symbol *symbol = g_hash_table_lookup(symbols->labelled, key);

	if (symbol) {
		g_free(key);
	} else {
		symbol = g_new0(struct symbol, 1);
		symbol->name = symbol->linkage_name = keep_text(symbols, range->name);
		symbol->start = range->start;
		g_hash_table_insert(symbols->labelled, key, symbol);
	}
	symbol->start = MIN(symbol->start, range->start);
	symbol->end = MAX(symbol->end, range->end);

	struct label label = { symbol, { keep_text(symbols, range->file), range->line } };
	intervals_put(process_for(symbols, range->pid)->labels, range->start, range->end,
		      keep(symbols, &label, sizeof(label)));
	symbols->has_labels = true;
	symbols->generation++;
}

void symbols_print_warnings(struct symbols *symbols)
{
	unsigned count = 0;

	for (guint i = 0; i < symbols->images_in_order->len; i++) {
		struct image *image = symbols->images_in_order->pdata[i];
		g_autofree char *warning = g_steal_pointer(&image->warning);

		if (warning && count++ < MAX_WARNINGS)
			log_warning("%s", warning);
	}
	if (count > MAX_WARNINGS)
		log_warning("%u more files are missing or have changed", count - MAX_WARNINGS);
}
