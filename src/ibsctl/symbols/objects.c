#include "objects.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "lists.h"

#define DELETED_SUFFIX " (deleted)"

/* File times and the start record's time are cut to whole seconds. */
#define CLOCK_SLACK_S 1

void image_free(struct image *image)
{
	binary_free(image->binary);
	symtab_free(image->symtab);
	g_free(image->warning);
	g_free(image);
}

static bool is_as_recorded(const struct image *image, const struct binary *binary)
{
	if (image->object.build_id)
		return binary_build_id(binary) &&
		       g_ascii_strcasecmp(binary_build_id(binary), image->object.build_id) == 0;
	/* A copy has the time of its copying, so under --symfs the user's word must do. */
	if (image->symfs)
		return true;
	if (g_str_has_suffix(image->object.path, DELETED_SUFFIX))
		return false;
	return !image->mapped_at || binary_modified(binary) <= image->mapped_at + CLOCK_SLACK_S;
}

/* Returns whether there is a binary at all. */
static bool try_file(struct image *image, const char *root, const char *path)
{
	if (image->binary || !root)
		return false;

	g_autofree char *full_path = g_strconcat(root, path, NULL);
	CLEANUP(binary_free) struct binary *binary = binary_open(full_path);
	if (!binary)
		return false;
	if (is_as_recorded(image, binary)) {
		binary_find_debug_file(binary, root, path);
		if (image->symfs)
			binary_find_debug_file(binary, image->symfs, path);
		binary_find_debug_file(binary, "", path);
		image->binary = g_steal_pointer(&binary);
	}
	return true;
}

static void search_file(struct image *image)
{
	g_autofree char *path = g_strdup(image->object.path);

	if (g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';

	bool exists = try_file(image, image->symfs, path);
	if (image->object.build_id) {
		/* The build id vouches for a file wherever it is. */
		exists |= try_file(image, image->symfs, strrchr(path, '/'));
		exists |= try_file(image, image->root, path);
		exists |= try_file(image, "", path);
	} else if (!image->symfs) {
		exists = try_file(image, image->root ? image->root : "", path);
	}

	g_clear_pointer(&image->warning, g_free);
	if (!image->binary)
		image->warning = g_strdup_printf(
			"%s %s, so its addresses have no names; give --symfs a folder with the "
			"recorded file",
			path, exists ? "has changed since the recording" : "can't be read");
}

static int read_kallsyms_under(struct image *image, const char *root, const char *path)
{
	g_autofree char *full_path = g_strconcat(root, path, NULL);

	return read_kallsyms(full_path, image->symtab);
}

/* The kernel lies elsewhere after each boot, so even the same release would give wrong names. */
static void search_kernel(struct image *image)
{
	if (image->symfs && (read_kallsyms_under(image, image->symfs, "/proc/kallsyms") == 0 ||
			     read_kallsyms_under(image, image->symfs, "/kallsyms") == 0))
		return;
	if (image->boot != BOOT_THIS)
		image->warning = g_strdup(
			"kernel addresses have no names, since the recording is not known to be of "
			"this boot; copy its /proc/kallsyms, as root, into the --symfs folder");
	else if (read_kallsyms("/proc/kallsyms", image->symtab) < 0)
		image->warning = g_strdup("kernel addresses have no names, since /proc/kallsyms "
					  "hides them from this user; run as root");
}

static void search(struct image *image)
{
	if (image->searched)
		return;
	image->searched = true;
	if (!image->symtab)
		image->symtab = symtab_new(&image->object);

	if (image->object.kind == OBJECT_KERNEL)
		search_kernel(image);
	else if (image->object.kind == OBJECT_FILE)
		search_file(image);
	else if (image->boot == BOOT_THIS && strcmp(image->object.path, VDSO_PATH) == 0)
		image->binary = binary_open_vdso();
	if (image->binary)
		binary_read_symbols(image->binary, image->symtab);
}

struct binary *image_binary(struct image *image)
{
	search(image);
	return image->binary;
}

/* A process names its perf map by the pid that it knows: the last on the NSpid line. */
static uint32_t innermost_pid(uint32_t pid)
{
	g_autofree char *status = read_text("/proc/%u/status", pid);
	char *line = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (!line)
		return pid;
	*strchrnul(line + 1, '\n') = '\0';
	return (uint32_t)g_ascii_strtoull(strrchr(line, '\t'), NULL, 10);
}

static int read_perf_map_under(struct image *image, const char *root, uint32_t pid)
{
	g_autofree char *path = g_strdup_printf("%s/tmp/perf-%u.map", root, pid);

	return read_perf_map(path, &image->perf_map_position, image->symtab);
}

/* A live view meets code that was compiled after it began, so it looks again now and then. */
static void follow_perf_map(struct image *image)
{
	uint64_t now = monotonic_ns();

	if (now < image->perf_map_due_ns)
		return;
	image->perf_map_due_ns = now + NS_PER_S;
	if (image->symfs && read_perf_map_under(image, image->symfs, image->pid) == 0)
		return;
	if (image->boot == BOOT_OTHER)
		return;
	if (!image->root || read_perf_map_under(image, image->root, innermost_pid(image->pid)) < 0)
		(void)read_perf_map_under(image, "", image->pid);
}

const struct symbol *image_symbol(struct image *image, uint64_t address)
{
	search(image);
	if (image->pid != UNKNOWN_PID)
		follow_perf_map(image);
	return symtab_find(image->symtab, address);
}
