#!/bin/bash
# `pmucheck report`: stored logs, console noise, and every format as other programs read it.
. tests/lib.sh

# Format 1, as the first release wrote it. Every later release must read these whole.
pass=tests/fixtures/format1-pass.tap
fail=tests/fixtures/format1-fail.tap
skip=tests/fixtures/format1-skip.tap
python=/usr/bin/python3 # the one that Debian's modules are for

sed '/^# start/q' $pass >"$tmp/cut.tap"
sed '0,/^ok [0-9]* p/s//ok 1 q/' $pass >"$tmp/changed.tap"
sed 's/^not //; s/: FAIL/: /' $fail >"$tmp/greened.tap"
cat $pass $fail $pass >"$tmp/boots.tap"
: >"$tmp/empty.tap"

green() {
	if "$@" >/dev/null 2>&1; then echo pass; else echo fail; fi
}

while read -r log expected parsers; do
	name=$(basename "$log")
	for format in text tap junit json html; do
		pmu report --format $format "$log"
		is "$name as $format is status $expected" "$status" "$expected"
		cp "$out" "$tmp/as.$format"
	done
	is "prove, tappy and junitparser agree" "$(green prove --exec cat "$tmp/as.tap") \
$(green tappy "$tmp/as.tap") $(green $python -m junitparser verify "$tmp/as.junit")" \
		"$parsers $parsers $parsers"
	is "the JSON agrees" \
		"$($python -c 'import json, sys; print(json.load(sys.stdin)["status"])' <"$tmp/as.json")" \
		"$expected"
	pmu report "$tmp/as.tap"
	is "the clean TAP is a log with the same verdict" "$status" "$expected"
done <<END
$pass 0 pass
$fail 1 fail
$tmp/cut.tap 3 fail
$tmp/changed.tap 3 fail
$tmp/greened.tap 3 fail
$tmp/boots.tap 1 fail
$tmp/empty.tap 3 fail
$skip 77 fail
END

cat $fail $pass >"$tmp/mended.tap"
pmu report --boot last "$tmp/mended.tap"
is "--boot last picks the last" "$status" 0
pmu report --boot 3 "$tmp/boots.tap"
is "--boot picks one" "$status" 0
for log in $pass $fail $skip; do
	ok "$log is read whole" cmp "$log" <("$PMUCHECK" report -f tap "$log" 2>&1 | grep -v 'nothing was')
done

{
	printf 'BdsDxe: starting Boot0001\r\n\033[2J\033[01;01H'
	sed 'p' $fail | sed 's/^/[2027-01-04 10:00:00] /; s/$/\r\r/; 9i [-- MARK -- Mon Jan  4 10:00]'
} | iconv -t UTF-16 >"$tmp/noisy.log"
ok "every noise at once is removed" cmp $fail <("$PMUCHECK" report -f tap - <"$tmp/noisy.log")

for filter in 'fold -w 80' 'fold -s -w 57' 'cat -A' 'cat -n' 'sed -e s/^/[a#]/ -e s/\r/#015/'; do
	# shellcheck disable=SC2086 # a command and its arguments
	sed 's/$/\r/' $fail | $filter >"$tmp/reshaped.log"
	ok "a capture through $filter reads the same" cmp $fail <("$PMUCHECK" report -f tap "$tmp/reshaped.log")
done

gzip <$pass >"$tmp/log.gz"
iconv -t IBM037 $pass >"$tmp/log.ebcdic"
for case in "log.gz gzip" "log.ebcdic EBCDIC" "absent No such file"; do
	pmu report "$tmp/${case%% *}"
	is "${case%% *} is refused with its cause" "$status $(grep -c "${case#* }" "$err")" "2 1"
done
"$PMUCHECK" report $pass >/dev/full 2>"$err"
is "output that cannot be written is no pass" $? 3

failed=$(awk '/^not ok/ { print $4; exit }' $fail)
pmu report $pass $fail
is "of several logs, the worst counts" "$status" 1
ok "differences come first" grep -Eq "^$failed +pass +FAIL$" <(grep -A 9 ^Differences "$out")
mkdir "$tmp/rack"
for node in {1..40}; do cp $pass "$tmp/rack/node$node"; done
pmu report "$tmp"/rack/* $fail
has "machines that agree share a column" "$out" '^Differences +\[1\] x40 +\[2\]$'
has "and keep their BIOS and microcode" <(sed '/^.2/,$d' "$out") '^    cpu 0: .*microcode=0x17'
has "a failure's details are given" "$out" '^ +observed: ptw 0xffffffff '
has "and a waiver's reason" "$out" '^pt.ptwrite.order, on 1 machine: waived by '
mkdir "$tmp/rack/run0001" && echo raw >"$tmp/rack/run0001/pt.flow.maze-cpu0.pt" && echo hi >"$tmp/rack/notes"
pmu report "$tmp/rack"
has "a folder is its logs, without the other files" "$out" '^PASS: 40 logs'
: >"$tmp/rack/silent.log"
pmu report "$tmp/rack"
is "but a machine that said nothing counts" "$status" 3
pmu report "$tmp/rack/run0001"
is "a folder with no log is status 2" "$status" 2
pmu report -f tap $pass $skip
is "a log that exercised nothing fails merged TAP" "$(green prove --exec cat "$out")" fail
pmu report -f tap $pass "$tmp/changed.tap"
is "damage fails merged TAP" "$(green prove --exec cat "$out")" fail
pmu report -f tap $pass $pass
is "which otherwise passes" "$(green tappy "$out")" pass

# A pass on only some CPUs, and a case left out.
$python - $pass >"$tmp/partial.tap" <<'END'
import sys, zlib
text = open(sys.argv[1]).read()[:-9].replace("ok 1 pt.flow.maze\n", """ok 1 pt.flow.maze
#   also: skip on 4-7: PT is hidden
#   left out: far jumps
""")
print(f"{text}{zlib.crc32(text.encode()):08x}")
END
for format in text tap junit json html; do
	for logs in "$tmp/partial.tap" "$tmp/partial.tap $pass"; do
		[[ $format == text && $logs == *' '* ]] && continue
		# shellcheck disable=SC2086 # one log or two
		pmu report -f $format $logs
		ok "$format shows what was not covered" grep -qzE 'skip on 4-7.*far jumps' "$out"
	done
done
pmu report "$tmp/partial.tap" $pass
has "so do the counts" "$out" '1 checked on only some CPUs; 1 with cases left out'
has "and the table" "$out" '^pt.flow.maze +partial +pass$'

hostile=$tmp/$'<script>"&\033[31m\nok 9 #.log'
sed 's/^#   what: /&<script>"\&]]>/; s/^# board: /&<script>/' $fail >"$hostile"
for format in html junit; do
	pmu report -f $format "$hostile" $pass
	lacks "markup in logs and names stays text in $format" "$out" '<script'
done
ok "the XML is well formed" $python -c 'import sys, xml.dom.minidom as x; x.parse(sys.argv[1])' "$out"
for format in text tap json; do
	pmu report -f $format "$hostile" $pass
	lacks "control characters do not reach $format" "$out" $'\033|^ok 9 #'
done
pmu report -f html $pass $fail
has "HTML opens with the answer" "$out" '<h1[^>]*>1 of 2 machines failed<'
has "it sets expected against observed" "$out" 'class=versus.*expected'
lacks "and needs no other file" "$out" 'src=|href=|url\('

# 128 MiB of address space, most of it libraries, for a capture with a very long line and very many boots.
megabytes=$(full && echo 1000 || echo 300)
big() {
	head -c $((megabytes / 2))M /dev/zero | tr '\0' x
	yes "$(<$pass)" | head -n $((megabytes * 500000 * $(wc -l <$pass) / $(wc -c <$pass)))
	cat $fail
}
big | (ulimit -v 131072 && "$PMUCHECK" report - >"$out")
has "a $megabytes MB capture is read in bounded memory" "$out" '^FAIL: stdin: .* of [0-9]{4,} '
finish
