#!/bin/bash
# Exact flow verification beside libipt's block decoder, and beside running the maze itself.
set -euo pipefail
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

build/bench/bench_maze "$tmp/code" | LC_ALL=C awk '
	function row(what, ours, peer, ratio, target, met) {
		printf "%-52s %7.2f ns %7.2f ns %6.2fx", what, ours, peer, ratio
		print target ? sprintf("  %s  %s", target, met ? "met" : "MISSED") : ""
	}
	{ name[NR] = $1; ours[NR] = $2; libipt[NR] = $3; native[NR] = $4; o += $2; l += $3; n += $4 }
	END {
		row("verify a branch / libipt blocks, speed", o / NR, l / NR, l / o)
		for (i = 1; i <= NR; i++)
			row("  " name[i], ours[i], libipt[i], libipt[i] / ours[i])
		row("verify a branch / run it, time", o / NR, n / NR, o / n, "<= 0.25x", o / n <= 0.25)
		for (i = 1; i <= NR; i++)
			row("  " name[i], ours[i], native[i], ours[i] / native[i])
	}'
