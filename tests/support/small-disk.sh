# shellcheck shell=bash
# A disk that fills up. Source it after tests/lib.sh.

small_disk=${tmp:?}/small

# in_small_disk COMMAND...: runs it with 64 KiB at $small_disk, or none to spare if $filled is set.
# Leaves the size and name of each file that it left there in $tmp/left.
in_small_disk() {
	mkdir -p "$small_disk"
	# shellcheck disable=SC2016 # for the inner shell
	unshare --map-root-user --mount bash -c '
		mount -t tmpfs -o size=64k tmpfs "$0" || exit
		[[ -z $1 ]] || fallocate -l 64k "$0/filler"
		"${@:2}"
		status=$?
		find "$0" -type f -printf "%s %P\n" >"$0/../left"
		exit $status' "$small_disk" "${filled-}" "$@"
}
