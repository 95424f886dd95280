#include "gate.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"

#define TAINT_CPU_OUT_OF_SPEC BIT64(2)

int gate_check_taint(const char *root, struct reason *why)
{
	g_autofree char *line = read_text("%s/proc/cmdline", root);
	/* The kernel takes '-' and '_' alike, and values in quotes. */
	g_auto(GStrv) words =
		g_strsplit_set(line ? g_strdelimit(line, "-", '_') : "", " \t\"=", -1);

	for (size_t i = 0; words[i]; i++) {
		if (strcmp(words[i], "panic_on_taint") != 0)
			continue;
		while (words[i + 1] && !*words[i + 1])
			i++;
		if (words[i + 1] &&
		    g_ascii_strtoull(words[i + 1], NULL, 16) & TAINT_CPU_OUT_OF_SPEC)
			return refuse(why, -EPERM,
				      "the kernel was booted with panic_on_taint=%s, so the first "
				      "register write would panic it; use the kernel backend, or "
				      "boot without bit 0x4 in that mask",
				      words[i + 1]);
	}
	return 0;
}

int gate_check_nmi(const char *root, struct reason *why)
{
	static const char *const switches[] = { "unknown_nmi_panic", "panic_on_unrecovered_nmi" };

	for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
		uint64_t value;

		if (read_number(&value, "%s/proc/sys/kernel/%s", root, switches[i]) == 0 && value)
			return refuse(why, -EPERM,
				      "kernel.%s is set, so one IBS interrupt that slips past the "
				      "mask would panic the host; use the kernel backend, or run "
				      "'sysctl kernel.%s=0'",
				      switches[i], switches[i]);
	}
	return 0;
}

int gate_explain_forbidden(const char *root, struct reason *why)
{
	g_autofree char *lockdown = read_text("%s/sys/kernel/security/lockdown", root);
	g_autofree char *allowed = read_text("%s/sys/module/msr/parameters/allow_writes", root);

	if (lockdown && !strstr(lockdown, "[none]"))
		return refuse(why, -EPERM,
			      "kernel lockdown, which Secure Boot turns on, forbids register "
			      "writes even to root; use the kernel backend");
	if (g_strcmp0(allowed, "off") == 0)
		return refuse(
			why, -EPERM,
			"msr.allow_writes=off forbids register writes; use the kernel backend, "
			"or run 'echo on > /sys/module/msr/parameters/allow_writes'");
	return refuse(why, -EPERM,
		      "register writes are forbidden, by lockdown, msr.allow_writes=off or a "
		      "security module; use the kernel backend");
}
