#!/bin/bash
# The host tool: simulated runs beside a boot that runs nothing, and its readers beside Unix tools.
# Whole processes, by the wall clock; each figure is the best of several runs.
set -euo pipefail
export LC_ALL=C
pmucheck=$PWD/build/pmucheck
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

# best RUNS STATUS COMMAND...: microseconds. A command that ends otherwise was not measured.
best() {
	local least=0 start took status
	for ((run = 0; run < $1; run++)); do
		start=${EPOCHREALTIME/./} status=0
		"${@:3}" >"$tmp/out" 2>"$tmp/err" || status=$?
		took=$((${EPOCHREALTIME/./} - start))
		if ((status != $2)); then
			echo "status $status from ${*:3:3}: $(tail -n 1 "$tmp/err")" >&2
			exit 1
		fi
		((least && least <= took)) || least=$took
	done
	echo "$least"
}

# row WHAT OURS PEER [MOST]
row() {
	awk -v what="$1" -v ours="$2" -v peer="$3" -v most="${4-}" 'BEGIN {
		printf "%-52s %8.3f s %8.3f s %7.3fx", what, ours / 1e6, peer / 1e6, ours / peer
		print most ? sprintf("  <= %sx  %s", most, ours / peer <= most ? "met" : "MISSED") : ""
	}'
}

"$pmucheck" run >"$tmp/pass.tap" 2>/dev/null
nothing=$(best 5 77 "$pmucheck" run --no-sim 'skip=*')
cold=$(best 5 0 "$pmucheck" run --cold)
warm=$(best 5 0 "$pmucheck" run)
row "suite, cold / a boot that runs nothing" "$cold" "$nothing" 1.4
row "suite, from the saved state / the same" "$warm" "$nothing" 0.4

# Repeats a file to 1 GB.
against_grep() {
	local ours peer
	perl -0777 -ne 'for my $i (0 .. 1e9 / length) { print }' "$tmp/unit" >"$tmp/capture"
	ours=$(best 3 0 "$pmucheck" report "$tmp/capture")
	peer=$(best 3 0 grep -ac ok "$tmp/capture")
	row "report, 1 GB, $1 / grep -c ok" "$ours" "$peer" 2
}

# Lines of prose, stamped as by a kernel.
chatter() {
	cat docs/*.md | tr -dc ' -"$-~\n' | grep -vE 'ok [0-9]|TAP|Bail' |
		awk -v lines="$1" 'NF { text[n++] = $0 } END {
			for (i = 0; i < lines; i++) printf "[%12.6f] %s\r\n", i / 977, text[i % n] }'
}

{ chatter 100000 && cat "$tmp/pass.tap"; } >"$tmp/unit"
against_grep "mostly other output"
{ chatter 1000 && sed 's/$/\r/' "$tmp/pass.tap"; } | sed 's/^/Jan 04 10:00:00 /' >"$tmp/unit"
against_grep "a stamped boot loop"
cp "$tmp/pass.tap" "$tmp/unit"
against_grep "nothing but reports"
rm "$tmp/capture"

mkdir "$tmp/rack"
for node in {1..1000}; do cp "$tmp/pass.tap" "$tmp/rack/node$node.tap"; done
peer=$(best 1 0 prove --exec cat "$tmp"/rack/*)
for format in text junit json html; do
	ours=$(best 3 0 "$pmucheck" report --format $format "$tmp"/rack/*)
	row "report, 1,000 logs as $format / prove" "$ours" "$peer"
done

ours=$(best 5 0 "$pmucheck" image -o "$tmp/stick.img")
peer=$(best 5 0 dd if="$tmp/stick.img" of="$tmp/copy.img" bs=1M)
row "image / dd of its result" "$ours" "$peer"

for machines in 30 3000; do
	python3 tests/support/fleet.py "$tmp/pass.tap" $machines "$tmp/fleet$machines"
	ours=$(best 3 1 "$pmucheck" diff "$tmp/fleet$machines"/{before,after})
	peer=$(best 3 1 diff -r "$tmp/fleet$machines"/{before,after})
	row "diff, $machines machines / diff -r" "$ours" "$peer"
done

# explain beside the way to do it by hand: disassemble the firmware, and list the buffers.
by_hand() {
	objdump -d build/pmucheck-x86.sym
	for trace in "$1"/run0001/*.pt; do "$pmucheck" decode pt "$trace" || true; done
}

against_objdump() {
	local folder=$tmp/failed$1 ours peer
	"$pmucheck" run --out "$folder" --defect "${@:2}" dump=serial >"$folder.log" 2>/dev/null || true
	ours=$(best 5 1 "$pmucheck" explain "$folder.log")
	peer=$(best 3 0 by_hand "$folder")
	row "explain, $(grep -c '^not ok' "$folder.log") failed, $(($(wc -c <"$folder.log") / 1000)) kB / objdump and decode" "$ours" "$peer"
}

against_objdump 1 pt-ptw-high-half-lost
against_objdump 2 pt-tnt-reversed run=
{ chatter 1000000 && cat "$tmp/failed2.log"; } | fold -w 80 >"$tmp/capture"
ours=$(best 3 1 "$pmucheck" explain "$tmp/capture")
peer=$(best 3 0 grep -ac ok "$tmp/capture")
row "explain, the same wrapped in $(($(wc -c <"$tmp/capture") / 1000000)) MB / grep -c ok" "$ours" "$peer"
