#!/bin/bash
# `decode pt --stats` beside a loop over libipt's packet decoder, on each capture repeated to 64 MB.
# Whole processes; each figure is the least CPU time of three runs. TRACES names other captures.
set -euo pipefail
export LC_ALL=C
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

mapfile -t traces < <(compgen -G "${TRACES:-../shared/data/traces/*.pt}")
if ((${#traces[@]} == 0)); then
	echo "decode pt: skipped, since there are no captures"
	exit
fi

# seconds OUTPUT COMMAND...: status 1 is expected, since time runs backwards at each seam.
seconds() {
	local TIMEFORMAT='%3U %3S'
	for _ in 1 2 3; do
		{ time "${@:2}" >"$1" 2>/dev/null || (($? == 1)); } 2>&1
	done | awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { print least }'
}

for trace in "${traces[@]}"; do
	# From the first PSB to the start of the last packet, so that both decoders see whole ones.
	read -r first last < <(build/pmucheck decode pt "$trace" | sed -n '1p;$p' | cut -d' ' -f1 | xargs)
	perl -0777 -sne '$_ = substr $_, hex $first, hex($last) - hex $first; print $_ x (64e6 / length)' \
		-- -first="$first" -last="$last" "$trace" >"$tmp/trace"
	ours=$(seconds "$tmp/ours" build/pmucheck decode pt --stats "$tmp/trace")
	peer=$(seconds "$tmp/peer" build/bench/bench_libipt "$tmp/trace")
	cmp "$tmp/ours" "$tmp/peer" >&2
	echo "${trace##*/} $ours $peer"
done | awk '
	function row(what, ours, peer, least) {
		printf "%-52s %8.3f s %8.3f s %6.2fx  >= %dx  %s\n", what, ours, peer, peer / ours, least,
			(peer / ours >= least ? "met" : "MISSED")
	}
	{ row("  " $1, $2, $3, 6); ours += log($2); peer += log($3) }
	END { row("decode pt --stats / libipt packets, geometric mean", exp(ours / NR), exp(peer / NR), 10) }'
