#!/bin/bash
# Ways to start other than from the stick's boot path: PXE, the shell, load options, Secure Boot.
. tests/lib.sh
. tests/support/lab.sh

mkdir -p "$tmp/tftp/lab"
cp build/pmucheck.efi "$tmp/tftp/lab"
printf 'pause=0\r\nlabel=over the network\r\n' >"$tmp/tftp/lab/pmucheck.cfg"
start_bare -netdev "user,id=net,restrict=on,tftp=$tmp/tftp,bootfile=lab/pmucheck.efi" \
	-device virtio-net-pci,netdev=net,romfile=,bootindex=0
wait "$qemu"
is "it boots by PXE" "$(verdict "$com1")" 77
has "with the settings beside it on the server" "$com1" '^# label: over the network'
has "and the header says so" "$com1" '^# config: lab/pmucheck.cfg on the TFTP server'
is "and one note that there is no log" "$(grep -ac '^# note:.*no volume' "$com1")" 1

identity=(-uuid 4c4c4544-0042-3510-8052-b4c04f4e3732 -smbios "type=1,serial=CZ 1234"
	-smbios "type=3,asset=rack-4" -rtc base=2031-05-06T07:08:00 -kernel build/pmucheck.efi)
start_bare "${identity[@]}" -append 'pause=0 run=pt.msr.*'
wait "$qemu"
is "the header names the machine and the date" \
	"$(grep -aE '^# (serial|uuid|asset|date):' "$com1" | tr -d '\r' | sed 's/:..$//' | paste -sd ' ')" \
	"# serial: CZ 1234 # uuid: 4c4c4544-0042-3510-8052-b4c04f4e3732 # asset: rack-4 # date: 2031-05-06T07:08"
has "and says that no file was read" "$com1" '^# config: load options; no pmucheck.cfg'

full || finish

start_bare "${identity[@]}" -append 'pause=0 identity=no'
wait "$qemu"
lacks "identity=no leaves the machine's numbers out" "$com1" 'CZ 1234|4c4c4544|rack-4'

write_stick seed=5
on_stick mmove ::EFI/BOOT/BOOTX64.EFI ::pmucheck.efi
printf '%s\r\n' 'fs0:' 'pmucheck.efi exit=return label="two words" require=pt.*' \
	'echo status %lasterror%' 'pmucheck.efi exit=return verbose' \
	'pmucheck.efi seed=6' >"$tmp/startup.nsh"
on_stick mcopy "$tmp/startup.nsh" ::
boot
has "the shell passes arguments" "$com1" '^# label: two words'
has "which add to the file" "$com1" '^# settings: seed=5 require=pt\.\* exit=return'
has "a failure returns an error to it" "$com1" 'status 0x7'
has "a word that is no setting is refused" "$com1" "^Bail out! arguments: 'verbose' is not"
has "an argument overrides the file" "$com1" '^# settings: seed=6'
is "each start has its own log" "$(on_stick mdir -b '::logs/*.tap' | wc -l)" 3

# OVMF passes -append as load options, and adds a word of its own only for an initrd.
start_bare -kernel build/pmucheck.efi -append 'pause=0 seed=8'
wait "$qemu"
has "load options are settings" "$com1" '^# settings: seed=8'
start_bare -kernel build/pmucheck.efi -append 'USB Hard Drive'
await '^# pmucheck: '
stop
has "junk in them gives a note" "$com1" '^# note: ignored [0-9]+ bytes of load options'
is "and the run goes on" "$(verdict "$com1")" 77

openssl rsa -passin pass:snakeoil -in /usr/share/ovmf/PkKek-1-snakeoil.key -out "$tmp/key" 2>"$err"
capture make -s sign KEY="$tmp/key" CERT=/usr/share/ovmf/PkKek-1-snakeoil.pem
is "make sign works" "$status" 0
cp /usr/share/OVMF/OVMF_VARS_4M.snakeoil.fd "$tmp/vars"
ovmf=(-M "q35,smm=on" -global "driver=cfi.pflash01,property=secure,value=on"
	-drive "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.snakeoil.fd"
	-drive "if=pflash,format=raw,file=$tmp/vars")
write_stick
start
await 'Access Denied|^TAP version'
stop
lacks "Secure Boot refuses the unsigned image" "$com1" '^TAP version'
mv build/pmucheck-signed.img "$stick"
rm build/pmucheck-signed.efi
start
await '^# pmucheck: '
stop
is "and runs the signed one" "$(verdict "$com1")" 77
finish
