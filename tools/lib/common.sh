# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# shellcheck disable=SC2034 # The scripts that source this use its variables.
# Sourced by every script in tools/.

set -euo pipefail
shopt -s inherit_errexit

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ipid
# Debian keeps mke2fs and depmod out of an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Prints the comment block that follows the running script's licence line.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0"
}

wrong_usage() {
	usage >&2
	exit 2
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output

	output=$("$@" 2>&1) && return
	printf '%s\n' "$output" >&2
	return 1
}

# cached NAME INPUTS FUNCTION: prints the cache folder that `FUNCTION FOLDER` has filled.
#
# The key covers INPUTS and the running script. A folder gets its final name
# only once it is complete, so an interrupted run leaves nothing that looks usable.
cached() {
	local name=$1 inputs=$2 fill=$3 dir lock

	dir=$cache/$name-$(cat "$0" - <<<"$inputs" | sha256sum | cut -c1-16)
	mkdir -p "$cache"
	exec {lock}>"$cache/$name.lock"
	flock "$lock"
	if [[ ! -d $dir ]]; then
		rm -rf "$cache/$name.partial"
		mkdir "$cache/$name.partial"
		"$fill" "$cache/$name.partial" >&2
		mv "$cache/$name.partial" "$dir"
	fi
	exec {lock}>&-
	echo "$dir"
}
