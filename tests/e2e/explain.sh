#!/bin/bash
# `explain`, `decode` and `bundle`, from a serial capture alone and from an installed copy.
. tests/lib.sh

installed=$tmp/installed/bin/pmucheck
old=tests/fixtures/format1-fail.tap
mapfile -t built < <(printf -- '-o\n%s\n' build/generated/version.h build/pmucheck{,.efi,*.elf,-sim.so,-*.sym})
capture env -u MAKEFLAGS make -s "${built[@]}" install PREFIX="$tmp/installed"

# tool ARGUMENT...: the installed copy, away from the source.
tool() {
	capture env -C "$tmp" "$installed" "$@"
}

# Stamps and wraps a report, as a console server and a terminal would.
as_capture() {
	echo 'BdsDxe: starting Boot0001'
	fold -w 80 | sed 's/^/[Jan 04 10:00:00] /; s/$/\r/'
}

# A defect of each unit, the instruction that its failure must lead to, and its buffer if it has one.
while read -r defect instruction buffer; do
	check=$("$PMUCHECK" list defects | awk -v defect="$defect" '$1 == defect { print $2 }')
	pmu run --defect "$defect" "run=${check%.*}" dump=serial
	as_capture <"$out" >"$tmp/$defect.log"
	tool explain "$defect.log"
	is "$defect is explained" "$status" 1
	has "at a symbol" "$out" '^  Instructions at 0x[0-9a-f]+ <[a-z]'
	has "and its instruction" "$out" "^    > [0-9a-f]+  [0-9a-f]+ +($instruction)"
	[[ -z $buffer ]] || ok "with the fault marked in its buffer" \
		grep -qzE "Buffer [^ ]+, [0-9]+ bytes, around the fault.*    > [0-9a-f]{6} $buffer" "$out"
done <<END
pt-ptw-high-half-lost ptwrite ptw 0xffffffff
pt-tnt-reversed j[a-z]+|loop tnt
pebs-store-off-by-8 mov.byte.ptr size 200 ip 0x[0-9a-f]+ <
count-loses-events [a-z]
lbr-type-wrong call from 0x[0-9a-f]+ <
bts-from-stale j[a-z]+|call|ret from 0x[0-9a-f]+ <
ibs-op-taken-inverted j[a-z]+|call|ret op 0x[0-9a-f]+ <
ppc-siar-next ld|std
ppc-cycles-halved [a-z]
END

pmu run --defect pt-range-above-4k-corrupt
cp "$out" "$tmp/range.log"
tool explain range.log
has "another part's erratum is named" "$out" 'Of other parts: .*TGL052'
has "without dump=serial, the way to the buffer is" "$out" 'not decoded: .*dump=serial'

# The same run with a stick gives the bytes that the hardware wrote.
pmu run --defect pt-tnt-flip-once --out "$tmp/stick" dump=serial
cp "$out" "$tmp/both.log"
tool decode pt both.log
ok "decode takes the same trace from a log as from the stick" \
	cmp "$out" <("$PMUCHECK" decode pt "$tmp"/stick/run0001/*.pt)
grep -v '^#   data: ' "$tmp/stick/run0001.tap" >"$tmp/stick/plain.tap"
tool explain stick/plain.tap
has "explain finds a buffer beside its log" "$out" 'bytes, around the fault'
tool decode pebs pebs-store-off-by-8.log
is "of several buffers, decode asks for one" "$status $(grep -c 'one of: pebs' "$err")" "2 1"
tool decode pebs --buffer pebs.store.address pebs-store-off-by-8.log
has "and lists it" "$out" ' record 1 size 200 '
sed '/data: 000060/s/ ..\([^ ]*\)$/ ##\1/' "$tmp/both.log" >"$tmp/garbled.log"
tool decode pt garbled.log
is "a damaged buffer is refused" "$status $(grep -c checksum "$err")" "2 1"

sed 's/ id=./ id=x/' "$tmp/both.log" >"$tmp/other.log"
for log in other.log "$PWD/$old"; do
	tool explain "$log"
	is "the symbols of another build are refused" "$status $(grep -c 'another build' "$err")" "2 1"
	ok "and the failure is told without them" test "$(grep -c '^FAIL pt\|<[a-z_]*[>+]' "$out")" = 1
done
tool explain --symbols installed/lib/pmucheck/pmucheck-ppc.sym both.log
is "so are those of the other firmware" "$status" 2
tool explain --symbols both.log both.log
is "and a file that holds none" "$status" 2
tool explain "$PWD/tests/fixtures/format1-pass.tap"
is "a pass needs no symbols" "$status" 0

# A hybrid with an identity, sealed again.
pmu run --cpu alderlake-p --cpu alderlake-e --defect pt-tnt-flip-once dump=serial label=rack-SN4711
python3 - "$out" <<'END' | as_capture >"$tmp/host17.log"
import sys, zlib
text = open(sys.argv[1]).read()[:-9].replace(
    "# image:", "# serial: SN4711\n# uuid: 4c4c4544-0042\n# asset: LAB-0815\n# image:")
print(f"{text}{zlib.crc32(text.encode()):08x}")
END
cp "$out" "$tmp/hybrid.tap"
tool bundle host17.log -o case.tar.gz
is "a bundle is written" "$status" 0
tar -C "$tmp" -xf "$tmp/case.tar.gz"
bundle=$tmp/pmucheck-bundle
is "it has no trace of the identity" "$(grep -rlaE 'SN4711|4c4c4544|LAB-0815|host17' "$bundle")" ""
tool report -f json "$bundle/report.tap"
has "its log is intact" "$out" '"intact": true'
has "it has the explanation" "$bundle/explanation.txt" '^    > '
tool decode pt "$(compgen -G "$bundle/buffers/*.pt" | head -n 1)"
has "and the buffer" "$out" ' tnt '
tool explain --symbols "$bundle/firmware.sym" "$bundle/report.tap"
is "and symbols that fit" "$status" 1
pmu run --cpu "$bundle/cpu.txt" run=pt.msr.ctl
ok "its CPU file plays the same machine" diff <(grep -E '^# (cpu|caps|cpuid) ' "$tmp/hybrid.tap") \
	<(grep -E '^# (cpu|caps|cpuid) ' "$out")

tool bundle --identity host17.log -o case.tar.gz
has "--identity keeps it, and a bundle replaces a bundle" \
	<(tar -xOf "$tmp/case.tar.gz" pmucheck-bundle/report.tap) '^# serial: SN4711'
sed 's/# serial/# seial/' "$tmp/host17.log" >"$tmp/damaged.log"
tool bundle damaged.log -o case.zip
is "a damaged line leaks nothing, and .zip is a ZIP" "$(python3 -c 'import sys, zipfile
print(zipfile.ZipFile(sys.argv[1]).read("pmucheck-bundle/report.tap").count(b"# seial"))' "$tmp/case.zip")" 0
tool bundle host17.log -o host17.log
is "no other file is replaced" "$status $(grep -c 'TAP version' "$tmp/host17.log")" "2 1"
tool bundle host17.log -o /dev/full
is "a full disk is status 3" "$status" 3
tool bundle "$PWD/$old" -o old.tar.gz
is "a log of the first release is bundled, less what it lacks" "$status $(grep -c 'no cpu.txt' "$err")" "0 1"
finish
