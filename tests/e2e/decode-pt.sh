#!/bin/bash
# `pmucheck decode pt`, as users call it.
. tests/lib.sh

psb=$(printf '\\x02\\x82%.0s' {1..8})
# PSB+ with CBR, MODE.Exec and FUP, then a TNT and a TIP.
start="$psb"'\x02\x03\x20\x00\x99\x01\x3d\x00\x10\x02\x23\x1a\x2d\x00\x20'

printf '%b' 'junk'"$start"'\x5d\x00' >"$tmp/good.pt"
pmu decode pt "$tmp/good.pt"
is "junk before the first PSB, and a cut last packet, are no fault" "$status" 0
has "the listing starts at the PSB" "$out" '^0+4  psb$'
has "it shows branches" "$out" '^0+1f  tnt T\.T$'
has "it shows whole addresses" "$out" '^0+20  tip 0x2000$'

printf '%b' "$start"'\x31\x00\x10\x1a' >"$tmp/bad.pt"
pmu decode pt --stats "$tmp/bad.pt"
is "a broken rule gives 1" "$status" 1
has "with its offset and the rule" "$err" 'offset 0x1f \(31\): rule enable: TIP.PGE while'
is "and the counting goes on" "$(grep -E '^(tnt|tip)' "$out" | xargs)" \
	"tnt 2 tip 1 tip.pge 1 tip.pgd 0 tnt.bits 6 tnt.taken 4"

# An OVF in the place of a CYC's second byte, at each place in a block and around the end of a read.
cycs() {
	perl -e 'print "\x0b" x $_, "\x07\x02\xf3\x3d\x00\x10" for @ARGV' "$@"
}
for gaps in "$(seq 200 330)" {131069..131073}; do
	# shellcheck disable=SC2086
	{ printf '%b' "$start" && cycs $gaps; } >"$tmp/cyc.pt"
	pmu decode pt --stats "$tmp/cyc.pt"
	is "an OVF inside a CYC is found" "$status $(grep ovf "$out")" "0 ovf $(wc -w <<<"$gaps")"
done

# A TSC and an EVD, each cut at every length.
for packet in '\x19\0\0\0\0\0\0\0' '\x02\x53\0\0\0\0\0\0\0\0\0'; do
	for ((kept = 1; kept < $(printf '%b' "$packet" | wc -c); kept++)); do
		{ printf '%b' "$start$packet" | head -c $((31 + kept)) && printf '%b' "$start"; } >"$tmp/cut.pt"
		pmu decode pt "$tmp/cut.pt"
		has "the PSB behind $kept bytes of a packet is found" "$out" \
			"^0+$(printf %x $((31 + kept)))  psb$"
	done
done
is "and the cut is a fault" "$status" 1

: >"$tmp/empty.pt"
printf 'PERFILE2%b' "$start" >"$tmp/perf.data"
for refused in empty.pt:'no PSB' perf.data:'perf.data file' absent.pt:'cannot open' .:'cannot read'; do
	pmu decode pt "$tmp/${refused%:*}"
	is "${refused%:*} gives 2" "$status" 2
	has "and the cause" "$err" "${refused#*:}"
done

# Past 4 GiB under FULL=1, from a pipe, in 64 MiB of address space.
if full; then mebibytes=4200; else mebibytes=96; fi
printf '%b' "$start" >"$tmp/start.pt"
perl -e 'print "\x1a\xfe\x2d\x00\x20\x1a\x00\x00" x 131072 for 1 .. shift' "$mebibytes" |
	cat "$tmp/start.pt" - <(printf '\x05') |
	(ulimit -v 65536 && "$PMUCHECK" decode pt --stats -) >"$out" 2>"$err"
has "a long trace is counted in bounded memory" "$out" "^tip $((mebibytes * 131072 + 1))$"
has "and its last byte has the right offset" "$err" "\($((mebibytes * 1048576 + 31))\): rule encoding"

if [[ -d $DATA/traces ]]; then
	# The notes list each capture's counts, which come from libipt.
	while IFS='|' read -r _ name _ _ _ counts _; do
		pmu decode pt --stats "$DATA/traces/${name// /}"
		is "${name// /} breaks no rule, and has the packets that libipt counts" \
			"$status $(awk '$2 && $1 !~ /^tnt\./' "$out" | LC_ALL=C sort | xargs)" \
			"0 $(tr ',A-Z' '\na-z' <<<"${counts/TNT8/TNT}" | LC_ALL=C sort | xargs)"
	done < <(grep -E '^\| [a-z0-9-]+\.pt ' "$DATA/traces/SOURCES.md")
else
	skip "real captures" "no $DATA/traces"
fi
finish
