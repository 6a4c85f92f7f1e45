#!/bin/bash
# `pmucheck diff`: a fleet before and after an update, and single logs of the first release.
. tests/lib.sh

pass=tests/fixtures/format1-pass.tap
fail=tests/fixtures/format1-fail.tap
skip=tests/fixtures/format1-skip.tap
python=/usr/bin/python3 # the one that Debian's modules are for

# findings KIND: "MACHINE SUBJECT [WHERE]" for each finding of that kind in the JSON in $out.
findings() {
	$python - "$1" "$out" <<'END' | sort | paste -sd ,
import json, sys
for machine in json.load(open(sys.argv[2]))["machines"]:
    for f in machine["findings"]:
        if f["kind"] == sys.argv[1]:
            print(machine["name"].split()[-1].strip("()"), f["subject"], *f.get("where", "").split()[1:])
END
}

$python tests/support/fleet.py $pass 30 "$tmp"
before=$tmp/before after=$tmp/after
pmu diff -f json "$before" "$after"
is "a regression is status 1" "$status" 1
is "exactly the planted regressions are found, though the files changed names" "$(findings regression)" \
	"SN0002 pt.flow.maze P-cores,SN0003 PT E-cores,SN0005 pt.ptwrite.order,SN0007 cpus,\
SN0019 pt.flow.maze P-cores,SN0023 machine"
is "and the fix" "$(findings fix)" "SN0011 pt.flow.maze P-cores"
is "and what failed already" "$(findings still-failing)" "SN0013 pt.flow.maze P-cores"
is "and the machine that the update did not reach" "$(findings not-updated)" "SN0029 update"

pmu diff "$before" "$after"
is "changes come first, then regressions, then fixes" "$(grep -E '^(Changes|Regressions|Fixes)$' "$out" | xargs)" \
	"Changes Regressions Fixes"
ok "with BIOS, microcode and capabilities" grep -qzE \
	'bios: Example 1.6 -> Example 1.7.*microcode: 0x12 -> 0x2c.*E-cores: pt=5f -> pt=no' "$out"
has "and the answer" "$out" '^FAIL: 6 of 30 machines regressed'

green() {
	if "$@" >/dev/null 2>&1; then echo pass; else echo fail; fi
}

sed '/^# start/q' $pass >"$tmp/cut.tap"
sed 's/^# board: /&x/' $fail >"$tmp/damaged-fail.tap"
statuses=
while read -r old new expected parsers why; do
	for format in text tap junit json html; do
		pmu diff -f $format "$old" "$new"
		statuses+=$status
		cp "$out" "$tmp/as.$format"
	done
	is "$why" "$statuses $(green prove --exec cat "$tmp/as.tap") \
$(green $python -m junitparser verify "$tmp/as.junit")" \
		"$expected$expected$expected$expected$expected $parsers $parsers"
	statuses=
done <<END
$before $before 0 pass a fleet has not regressed from itself
$pass $fail 1 fail a new failure is a regression
$fail $pass 0 pass a fix is none
$fail $fail 0 pass nor is an old failure
$pass $skip 1 fail losing all of PT is one
$fail $skip 1 fail even where it failed
$skip $pass 0 pass gaining it is none
$pass $tmp/cut.tap 3 fail a cut log is damage, not lost checks
$tmp/cut.tap $pass 3 fail on either side
$pass $tmp/damaged-fail.tap 1 fail damage hides no new failure
END

# Logs of the first release have no identity.
mkdir "$tmp/old" "$tmp/new"
for node in a b c; do cp $pass "$tmp/old/$node.tap" && cp $pass "$tmp/new/$node.log"; done
cp $fail "$tmp/new/b.log"
mv "$tmp/new/c.log" "$tmp/new/d.log"
pmu diff -f json "$tmp/old/" "$tmp/new"
is "they are paired by name, and a new machine does not stand in for a missing one" \
	"$(findings regression)" "b pt.ptwrite.order,b pt.ptwrite.payloads,c machine"

cp "$after/node29.log" "$after/again.log"
pmu diff -f json "$before" "$after"
is "both runs of one machine are compared" "$(findings regression | grep -o SN0002 | wc -l)" 2

hostile=$tmp/new/$'<script>"&\033[31m\nok 9 #.log'
cp $fail "$hostile"
for format in text tap junit json html; do
	pmu diff -f $format "$tmp/old" "$tmp/new"
	pattern=$'\033|^ok 9 #'
	[[ $format == junit || $format == html ]] && pattern+='|<script'
	lacks "a name stays text in $format" "$out" "$pattern"
done
pmu diff $pass "$tmp/absent"
is "a missing log is status 2" "$status" 2
finish
