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
