#!/bin/bash
# `pmucheck image`: the stick's layout and settings. The lab tests boot it.
. tests/lib.sh
. tests/support/small-disk.sh

stick=$tmp/stick.img
on_stick() {
	mtype -i "$stick@@1M" "::$1"
}

printf 'seed=5\r\nskip=pt.power\r\n' | iconv -t UTF-16 >"$tmp/lab.cfg"
pmu image -o "$stick" --config "$tmp/lab.cfg" seed=6 'label=rack #4' waive=pt.flow waive=pt.msr
is "image works" "$status" 0
is "one partition, of type 0xEF" "$(od -An -tx1 -j450 -N1 "$stick")$(od -An -tx1 -j466 -N1 "$stick")" \
	" ef 00"
dd if="$stick" of="$tmp/fat" bs=1M skip=1 conv=sparse status=none
ok "fsck.fat finds nothing" env PATH="$PATH:/usr/sbin" fsck.fat -n "$tmp/fat"
ok "it has the x86 firmware" cmp <(on_stick EFI/BOOT/BOOTX64.EFI) build/pmucheck.efi
ok "and the POWER firmware" cmp <(on_stick pmucheck.elf) build/pmucheck.elf
has "and an entry for Petitboot" <(on_stick kboot.conf) "^pmucheck='/pmucheck.elf initrd=/pmucheck.cfg'$"
is "and the settings" "$(on_stick pmucheck.cfg | grep '^[a-z]' | tr -d '\r' | paste -sd ' ')" \
	'skip=pt.power waive=pt.flow,pt.msr seed=6 label="rack #4"'

on_stick pmucheck.cfg | sed -n 's/^#\([a-z]\)/\1/p' >"$tmp/examples.cfg"
pmu image -o "$tmp/examples.img" --config "$tmp/examples.cfg"
is "every commented example is valid" "$status $(wc -l <"$tmp/examples.cfg")" "0 13"

before=$(cksum <"$stick")
pmu image -o "$stick" pause=soon
is "a bad setting is status 2" "$status" 2
pmu image -o "$stick" --efi build/pmucheck.elf
is "so is a file that is no EFI program" "$status" 2
capture env PATH="$tmp/nothing" "$PMUCHECK" image -o "$stick"
has "missing mtools are named" "$err" 'install the package mtools'
is "the old image survives all three" "$(cksum <"$stick")" "$before"
is "and nothing is left beside it" "$(find "$tmp" -name 'stick.img?*')" ""

echo 'my thesis' >"$tmp/notes"
pmu image -o "$tmp/notes"
is "a file that is no image stays" "$status $(<"$tmp/notes")" "2 my thesis"
has "and the way to replace it is named" "$err" --force
pmu image -o "$tmp/notes" --force
is "--force replaces it" "$status $(stat -c %s "$tmp/notes")" "0 $((64 << 20))"
: >"$tmp/empty"
pmu image -o "$tmp/empty"
is "an empty file, as from mktemp, needs no force" "$status" 0
ln -s lab.cfg "$tmp/link"
pmu image -o "$tmp/link" --config "$tmp/lab.cfg" --force
is "its own --config is never replaced" "$status $(wc -c <"$tmp/lab.cfg")" "2 48"
for name in require=pt.flow Pause=0 --iso; do
	capture env -C "$tmp" "$PMUCHECK" image -o $name
	is "-o $name is refused" "$status $(find "$tmp" -name $name)" "2 "
done

pmu image -o "$tmp/cd.iso" --iso seed=3
is "--iso works" "$status" 0
xorriso -osirrox on -indev "$tmp/cd.iso" -extract /efi.img "$tmp/efi.img" 2>"$err"
has "its boot volume has the settings" <(mtype -i "$tmp/efi.img" ::pmucheck.cfg) '^seed=3'
pmu image -o "$tmp/cd.iso" --iso
is "and a newer one replaces it" "$status" 0

if in_small_disk true; then
	capture in_small_disk "$PMUCHECK" image -o "$small_disk/stick.img"
	is "a full disk is status 3, and leaves no file" "$status $(<"$tmp/left")" "3 "
	has "and is named" "$err" 'No space left'
else
	skip "a full disk" "no tmpfs can be mounted"
fi

mkfifo "$tmp/device"
pmu image -o "$tmp/device"
is "only a regular file is written" "$status $(stat -c %F "$tmp/device")" "2 fifo"
pmu image -o "$tmp/absent/stick.img"
is "a missing folder is status 2" "$status" 2

{ cat build/pmucheck.efi && echo signature; } >"$tmp/signed.efi"
pmu image -o "$stick" --efi "$tmp/signed.efi"
ok "--efi takes another image" cmp <(on_stick EFI/BOOT/BOOTX64.EFI) "$tmp/signed.efi"
finish
