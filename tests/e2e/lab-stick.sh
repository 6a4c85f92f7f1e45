#!/bin/bash
# Logs, raw buffers and settings on the stick, and what survives a reset or a pulled plug.
. tests/lib.sh
. tests/support/lab.sh

log() {
	on_stick mtype "::logs/run$(printf %04d "$1").tap" >"$tmp/log$1"
}

# leave_free BYTES
leave_free() {
	head -c $(($(on_stick mdir :: | sed -n 's/ //g; s/bytesfree//p') - $1)) /dev/zero >"$tmp/filler"
	on_stick mcopy "$tmp/filler" ::
}

# As Notepad saves it: UTF-16 with a mark, CRLF, and a comment.
write_stick
check=pt.ptwrite.filtered # the first to start tracing
printf '# Rack 4\r\nRUN = pt.ptwrite\r\n\r\nPause=0\r\ndump=all' |
	iconv -t utf-16 >"$tmp/cfg"
on_stick mcopy -o "$tmp/cfg" ::pmucheck.cfg

boot -plugin "$(simulated cpu=alderlake-n,reset=on)"
log 1
is "a check resets the machine, so the report is incomplete" "$(verdict "$com1")" 3
is "the log ends at that check" "$(tail -n 1 "$tmp/log1")" "# start $check"
cp "$tmp/log1" "$tmp/first"

boot -plugin "$(simulated cpu=alderlake-n)"
log 1
log 2
has "the next boot fails that check" "$com1" "^not ok [0-9]+ $check"
has "and runs the rest" "$com1" '^ok [0-9]+ pt\.ptwrite[a-z.-]*.$'
is "with a verdict" "$(verdict "$com1")" 1
ok "its log is what the console got" cmp "$tmp/log2" <(tr -d '\r' <"$com1" | sed -n '/^TAP/,/^# pmucheck: /p')
ok "the earlier log is untouched" cmp "$tmp/log1" "$tmp/first"
on_stick mcopy "::$(sed -n 's/^#   dump: \(.*\.pt\)$/\1/p' "$tmp/log2" | head -n 1)" "$tmp/dump.pt"
ok "a raw buffer decodes" "$PMUCHECK" decode pt "$tmp/dump.pt"

write_stick run=pt.ptwrite dump=all
leave_free 0
boot -plugin "$(simulated cpu=alderlake-n)"
is "a full stick gives one note" "$(grep -ac '^# note:.*the stick is full' "$com1")" 1
is "and the run goes on" "$(verdict "$com1")" 0
is "with no empty log" "$(on_stick mdir -b '::logs/*.tap' 2>/dev/null)" ""

write_stick run=pt.ptwrite.payloads dump=all
leave_free $((100 << 10))
boot -plugin "$(simulated cpu=alderlake-n)"
has "a raw buffer that is lost, even the last, is reported" "$com1" \
	'^# note: some raw buffers are not kept: the stick is full'

write_stick 'run=pt.*' dump=serial
leave_free $((40 << 10))
boot -plugin "$(simulated cpu=alderlake-n,defect=pt-tnt-reversed)"
log 1
has "a log that fills the stick says so" "$tmp/log1" '^Bail out! the stick is full'
is "but not inside a check" "$(grep -B 1 '^Bail' "$tmp/log1" | grep -c '^# start')" 0
is "and a later failure is still one" "$(verdict "$tmp/log1")" 1

full || finish

write_stick
stick_options=,readonly=on boot
is "a read-only stick gives one note" "$(grep -ac '^# note:.*read-only' "$com1")" 1
is "and the run goes on" "$(verdict "$com1")" 77

cp "$stick" "$tmp/other.img"
before=$(md5sum <"$tmp/other.img")
printf 'pause=0\nrnu=pt.*\n' >"$tmp/cfg"
on_stick mcopy -o "$tmp/cfg" ::pmucheck.cfg
boot -drive "if=virtio,format=raw,file=$tmp/other.img"
has "a mistyped key stops the run" "$com1" "^Bail out! pmucheck.cfg line 2: unknown key 'rnu'"
is "as bad input" "$(verdict "$com1")" 2
is "another disk is not written to" "$(md5sum <"$tmp/other.img")" "$before"

write_stick run=pt.ptwrite
boot -plugin "$(simulated cpu=alderlake-n,reset=on)" -smbios type=1,serial=A
boot -plugin "$(simulated cpu=alderlake-n)" -smbios type=1,serial=B
is "one machine's reset is not blamed on the next" "$(verdict "$com1")" 0

write_stick
on_stick mdel ::pmucheck.cfg
before=$(md5sum <"$stick")
start_bare -drive "if=virtio,format=raw,file=$stick"
await '^# pmucheck: '
stop
has "it also runs from an internal disk" "$com1" '^# note: no log is kept'
is "which it leaves as it was" "$(md5sum <"$stick")" "$before"

# Each kill comes when the console has shown a random number of lines, and then a little later.
write_stick run=pt,pebs dump=all
plugin=$(simulated cpu=alderlake-n)
boot -plugin "$plugin"
lines=$(wc -l <"$com1")
RANDOM=1 unbootable=0 lost=0 cut=0
mkdir "$tmp/kept"
for _ in {1..50}; do
	on_stick mcopy -n '::logs/*.tap' "$tmp/kept"
	on_stick mdeltree '::logs/run????' 2>/dev/null # room for more raw buffers
	start -plugin "$plugin" -pidfile "$tmp/pid"
	await '^# starting|^TAP version' || unbootable=$((unbootable + 1))
	moment=$((RANDOM % lines))
	while (($(wc -l <"$com1") < moment)) && kill -0 "$qemu" 2>/dev/null; do :; done
	sleep "0.00$((RANDOM % 10))"
	kill -KILL "$(cat "$tmp/pid")" 2>/dev/null
	wait "$qemu" 2>/dev/null
	grep -aq '^# pmucheck: ' "$com1" || cut=$((cut + 1))
	for kept in "$tmp"/kept/*; do
		on_stick mtype "::logs/${kept##*/}" | cmp -s - "$kept" || lost=$((lost + 1))
	done
done 2>"$tmp/kills"
boot -plugin "$plugin"
ok "most of 50 kills cut a run short ($cut)" test $cut -ge 35
is "none left the stick unbootable" $unbootable 0
is "none damaged an earlier log" $lost 0
has "the boot after them runs to its end" "$com1" '^# pmucheck: '
finish
