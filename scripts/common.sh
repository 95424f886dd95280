# shellcheck shell=bash
# What the scripts of this project share. To be sourced.

# An ordinary user's PATH lacks bpftool and mke2fs.
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Asks for a password only where someone can type it.
can_be_root() {
	((EUID == 0)) || sudo -n true 2>/dev/null ||
		{ [ -t 0 ] && command -v sudo >/dev/null && sudo -v; }
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}
