#!/bin/bash
# Starting from Debian's own loaders, from a CD, and under a legacy BIOS.
. tests/lib.sh
. tests/support/lab.sh

plugin=$(simulated cpu=alderlake-n)
check=pt.ptwrite.payloads

"$PMUCHECK" image --iso -o "$tmp/cd.iso" pause=0 run=$check 'label=from the CD'
cd=(-drive "if=none,id=cd,format=raw,readonly=on,file=$tmp/cd.iso")
start_bare "${cd[@]}" -device qemu-xhci -device usb-bot,id=usb -device scsi-cd,bus=usb.0,drive=cd,bootindex=0 \
	-plugin "$plugin"
wait "$qemu"
is "a CD on USB, as a BMC offers it, boots" "$(verdict "$com1")" 0
has "with its settings" "$com1" '^# label: from the CD'

write_stick
uefi=("${ovmf[@]}")
ovmf=(-M q35)
start
ok "a legacy BIOS shows that the stick needs UEFI" await 'pmucheck needs UEFI'
stop
start_bare "${cd[@]}" -device ide-cd,drive=cd,bootindex=0
ok "and that the CD does" await 'pmucheck needs UEFI'
stop
ovmf=("${uefi[@]}")

full || finish

# behind_loader EFI: a stick that boots this loader, and has pmucheck and its file in a folder.
behind_loader() {
	write_stick run=$check
	on_stick mmd ::EFI/tools
	on_stick mmove ::EFI/BOOT/BOOTX64.EFI ::EFI/tools/pmucheck.efi
	on_stick mmove ::pmucheck.cfg ::EFI/tools
	on_stick mcopy "$1" ::EFI/BOOT/BOOTX64.EFI
}

# put PATH: its input becomes that file on the stick.
put() {
	cat >"$tmp/file"
	on_stick mcopy -o "$tmp/file" "::$1"
}

behind_loader /usr/lib/grub/x86_64-efi/monolithic/grubx64.efi
on_stick mmd ::EFI/debian
put EFI/debian/grub.cfg <<'END'
chainloader /EFI/tools/pmucheck.efi root=/dev/sda1 ro seed=4 label=“café”
boot
END
boot -plugin "$plugin"
is "GRUB starts it" "$(verdict "$com1")" 0
has "its words are settings" "$com1" "^# settings: seed=4 run=$check"
has "also with curly quotes and accents" "$com1" '^# label: caf'
has "and the file beside the program is read" "$com1" \
	'^# config: .EFI.tools.pmucheck.cfg on the boot volume, then load options'

behind_loader /usr/lib/systemd/boot/efi/systemd-bootx64.efi
on_stick mmd ::loader ::loader/entries
entry=$'title pmucheck\nefi /EFI/tools/pmucheck.efi\noptions console=ttyS0 quiet'
put loader/entries/pmucheck.conf <<<"$entry"' seed=5 label=“Zürich”'
boot -plugin "$plugin"
is "systemd-boot starts it" "$(verdict "$com1")" 0
has "its options are settings" "$com1" '^# settings: seed=5 '
put loader/entries/pmucheck.conf <<<"$entry requier=pt.flow"
boot
has "among which a mistyped key is still refused" "$com1" "^Bail out! load options: unknown key 'requier'"

# by_ipxe FILE: has iPXE boot that file from QEMU's own TFTP server.
by_ipxe() {
	behind_loader /usr/lib/ipxe/ipxe.efi
	boot -plugin "$plugin" -device e1000,netdev=net,romfile= \
		-netdev "user,id=net,restrict=on,tftp=$tmp/tftp,bootfile=$1"
}
mkdir -p "$tmp/tftp/lab"
cp build/pmucheck.efi "$tmp/tftp/lab"
printf '#!ipxe\nchain lab/pmucheck.efi pause=0 run=%s\n' $check >"$tmp/tftp/menu.ipxe"
by_ipxe menu.ipxe
is "an iPXE script starts it" "$(verdict "$com1")" 0
has "the header says that there was no file" "$com1" '^# config: load options; no pmucheck.cfg .*iPXE'
printf 'pause=0\nrun=%s\nrequire=pebs.adaptive.retire\n' $check >"$tmp/tftp/lab/pmucheck.cfg"
by_ipxe lab/pmucheck.efi
has "a file beside the program is fetched" "$com1" '^# config: pmucheck.cfg .*iPXE'
is "so its requirement fails the run" "$(verdict "$com1")" 1

# by_http FILE REGEX: UEFI HTTP boot, from a server that QEMU starts for each connection.
by_http() {
	cat >"$tmp/serve" <<-END
		#!/bin/bash
		while read -r method _; do
			while read -r header && [[ \$header != \$'\r' ]]; do :; done
			printf 'HTTP/1.1 200 OK\r\nContent-Length: %s\r\n\r\n' $(stat -c %s "$1")
			[[ \$method == HEAD ]] || cat "$1"
		done
	END
	chmod +x "$tmp/serve"
	start_bare -plugin "$plugin" -device virtio-net-pci,netdev=net,romfile=,bootindex=0 \
		-fw_cfg name=opt/org.tianocore/IPv4PXESupport,string=n \
		-fw_cfg name=opt/org.tianocore/IPv6PXESupport,string=n -netdev \
		"user,id=net,restrict=on,guestfwd=tcp:10.0.2.100:80-cmd:$tmp/serve,bootfile=http://10.0.2.100/${1##*/}"
	await "$2"
	stop
}
by_http build/pmucheck.efi '^# settings'
has "after HTTP boot the header says that no file was read" "$com1" '^# config: defaults; no .*HTTP boot'
by_http "$tmp/cd.iso" '^# pmucheck: '
has "the CD image brings its settings by HTTP" "$com1" '^# label: from the CD'
has "and claims no log in its RAM disk" "$com1" '^# note: no log is kept'

# U-Boot leaves SSE off and a stale FS, passes Linux's arguments, and has no MP services.
ovmf=(-M pc -bios "${U_BOOT:-/usr/lib/u-boot/qemu-x86_64/u-boot.rom}")
write_stick 'run=pebs.buffer.*,pebs.pt.pmi'
by_u_boot() {
	start_bare -drive "if=virtio,format=raw,file=$stick" -plugin "$plugin" "$@"
	await '^# pmucheck: '
	stop
}
by_u_boot
is "U-Boot starts it, and nothing else reaches the port" "$(verdict "$com1")" 0
has "ring 3 works there" "$com1" '^ok [0-9]+ pebs\.buffer\.threshold.$'
by_u_boot -smp 2
has "a CPU that it cannot start is counted" "$com1" '^# cpus: 1 of 2'
has "and fails the run" "$com1" '^not ok [0-9]+ machine\.cpus'
finish
