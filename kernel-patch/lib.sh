# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# shellcheck disable=SC2154 # tools/lib/common.sh sets top.
# Sourced by the scripts in kernel-patch/, after tools/lib/common.sh.

here=$top/kernel-patch
source_package="linux-source-6.1"
mapfile -t patches < <(sed -E "/^(#|$)/d" "$here/series")
patches=("${patches[@]/#/$here/}")

source_version() {
	local version

	version=$(LC_ALL=C apt-cache policy "$source_package" | awk '$1 == "Candidate:" { print $2 }')
	[[ $version == [0-9]* ]] || die "apt does not know $source_package; run apt-get update"
	echo "$version"
}

# touched_files PATCH...
touched_files() {
	sed -n 's|^+++ b/||p' "$@" </dev/null | sort -u
}

# patched_tree PRISTINE WORK COUNT: makes WORK/linux the source with the first COUNT patches.
#
# The tree is hard links to PRISTINE. A file is replaced only if its text changes, so
# make rebuilds no more than it must in the object folders that are kept under WORK.
patched_tree() {
	local pristine=$1 work=$2 count=$3 stage=$2/stage file patch

	if [[ $(cat "$work/origin" 2>/dev/null) != "$pristine" ]]; then
		rm -rf "$work"
		mkdir -p "$work"
		cp -al "$pristine" "$work/linux"
		echo "$pristine" >"$work/origin"
	fi
	touched_files "${patches[@]}" >>"$work/touched"
	sort -u -o "$work/touched" "$work/touched"

	rm -rf "$stage"
	while read -r file; do
		if [[ -e $pristine/$file ]]; then
			install -D -m 644 "$pristine/$file" "$stage/$file"
		fi
	done <"$work/touched"
	for patch in "${patches[@]:0:count}"; do
		quietly patch -d "$stage" -p1 --fuzz=0 --force --no-backup-if-mismatch -i "$patch" ||
			die "${patch##*/} does not apply"
	done
	while read -r file; do
		if [[ ! -e $stage/$file ]]; then
			rm -f "$work/linux/$file"
		elif ! cmp -s "$stage/$file" "$work/linux/$file"; then
			cp --remove-destination "$stage/$file" "$work/linux/$file"
		fi
	done <"$work/touched"
	rm -rf "$stage"
}

# configure LINUX OBJECTS [MAKE ARGUMENT]... <OPTIONS: allnoconfig, and OPTIONS on top.
# Kconfig drops an option whose dependencies are not met without a word, so look.
configure() {
	local linux=$1 objects=$2 lost

	mkdir -p "$objects"
	grep '^CONFIG_' >"$objects/wanted"
	quietly make -C "$linux" O="$objects" "${@:3}" KCONFIG_ALLCONFIG="$objects/wanted" allnoconfig
	lost=$(sed -E 's/^# (CONFIG_\w+) is not set/\1=n/' "$objects/.config" |
		grep -vxFf - "$objects/wanted") || true
	[[ ! $lost ]] || die "the configuration lacks ${lost//$'\n'/ }"
}
