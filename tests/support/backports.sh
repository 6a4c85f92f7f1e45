# shellcheck shell=bash
# Packages of bookworm-backports, without a change to the system's own sources or packages.
# Source it after tests/lib.sh.

# backports apt-get|apt-cache ARGUMENT...: that command, with backports as its only source.
backports() {
	local options=(-qq -o "Dir::Etc::sourcelist=${tmp:?}/sources.list" -o Dir::Etc::sourceparts=-
		-o "Dir::State::lists=$tmp/lists" -o "Dir::Cache=$tmp/cache")

	if [[ ! -d $tmp/lists ]]; then
		mkdir -p "$tmp/lists/partial" "$tmp/cache"
		echo "deb http://deb.debian.org/debian bookworm-backports main" >"$tmp/sources.list"
		apt-get "${options[@]}" update >&2 || return
	fi
	"$1" "${options[@]}" -t bookworm-backports "${@:2}"
}

qemu10=$PWD/build/qemu10

# Unpacks QEMU 10.0 into $qemu10, unless it is there. Its bin/ is for the PATH.
unpack_qemu10() {
	local package name
	[[ ! -d $qemu10 ]] || return 0
	mkdir -p "$tmp/qemu10/bin"
	(cd "$tmp" && backports apt-get download qemu-system-{x86,ppc,common,data}/bookworm-backports) || return
	for package in "$tmp"/qemu*.deb; do
		dpkg -x "$package" "$tmp/qemu10" || return
	done
	for name in qemu-system-{x86_64,ppc64}; do
		printf '#!/bin/sh\nexec "%s" -L "%s" "$@"\n' "$qemu10/usr/bin/$name" \
			"$qemu10/usr/share/qemu" >"$tmp/qemu10/bin/$name"
		chmod +x "$tmp/qemu10/bin/$name"
	done
	mv -T "$tmp/qemu10" "$qemu10" || [[ -d $qemu10 ]] # another test may have been quicker
}
