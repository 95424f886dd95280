#include "peer_pid.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static char *namespace_of(const char *process)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/ns/pid", process);

	return g_file_read_link(path, NULL);
}

/* The last number of its NSpid line; 0 if it is gone. */
static uint64_t innermost_pid_of(const char *process)
{
	g_autofree char *status = read_text("/proc/%s/status", process);
	char *line = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (!line)
		return 0;
	*strchrnul(line + 1, '\n') = '\0';
	return g_ascii_strtoull(strrchr(line, '\t'), NULL, 10);
}

static int find_in(const char *namespace, uint32_t *pid, struct reason *why)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
	const char *name;
	uint64_t ours;

	while (processes && (name = g_dir_read_name(processes))) {
		g_autofree char *found = parse_u64(name, &ours) == 0 ? namespace_of(name) : NULL;

		if (g_strcmp0(found, namespace) == 0 && innermost_pid_of(name) == *pid) {
			*pid = (uint32_t)ours;
			return 0;
		}
	}
	return refuse(why, -EINVAL, "there is no process %u in your pid namespace", *pid);
}

int peer_translate_pid(const struct peer *peer, uint32_t *pid, struct reason *why)
{
	g_autofree char *name = g_strdup_printf("%d", peer->pid);
	g_autofree char *ours = namespace_of("self");
	g_autofree char *theirs = namespace_of(name);

	/* Then it is outside our namespace, and its numbers can't be looked up from here. */
	if (peer->pid == 0)
		return refuse(why, -EOPNOTSUPP,
			      "the daemon runs in a container that doesn't see your processes; "
			      "give it the host's pid namespace, or leave out the pid");
	return !theirs || g_strcmp0(ours, theirs) == 0 ? 0 : find_in(theirs, pid, why);
}
