# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Debian's packages for any architecture, unpacked without being installed or run.

# The guest runs programs built on this machine, so it is the same release.
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

# The Debian mirrors that this machine is set up to use.
apt_sources() {
	# shellcheck disable=SC2016 # apt expands these.
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
		'Created-By: Packages' 'Origin: Debian' 'Component: main' |
		grep -E " $release(-updates|-security)? main$" | sort -u ||
		die "apt knows no Debian $release mirror; run apt-get update"
}

# suite_sources SUITE: another suite, such as sid, comes from the mirror that has this machine's.
suite_sources() {
	if [[ $1 == "$release" ]]; then
		apt_sources
	else
		apt_sources | sed -n "s/ $release main$/ $1 main/p"
	fi
}

is_native() {
	[[ $1 == "$(dpkg --print-architecture)" ]]
}

# private_apt ARCH FOLDER [SUITE]: sets apt_options to those of an empty ARCH system, kept in FOLDER.
private_apt() {
	local arch=$1 state=$2 suite=${3:-$release}

	mkdir -p "$state"/{lists,archives}/partial
	: >"$state/status"
	suite_sources "$suite" >"$state/sources.list"
	apt_options=(
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o "APT::Sandbox::User=$(id -un)"
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
		-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o Debug::NoLocking=true
	)
	quietly apt-get "${apt_options[@]}" update
}

# unpack_packages ARCH TREE PACKAGE...: with all that they depend on, and /usr merged.
unpack_packages() {
	local arch=$1 tree=$2 folder package

	private_apt "$arch" "$tree.apt"
	quietly apt-get "${apt_options[@]}" install -y --download-only --no-install-recommends "${@:3}"
	for folder in bin lib sbin; do
		mkdir -p "$tree/usr/$folder"
		ln -s "usr/$folder" "$tree/$folder"
	done
	for package in "$tree.apt"/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" |
			tar -C "$tree" --keep-directory-symlink --exclude=./usr/share/{doc,man,locale} -xp
	done
	rm -r "$tree.apt"
}
