#!/bin/bash
# Every way into and out of the POWER payload, on plain QEMU.
. tests/lib.sh
. tests/support/lab.sh

pseries=pseries,cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,cap-ccf-assist=off
qemu_ppc=(timeout 200 qemu-system-ppc64 -nodefaults -display none -serial stdio -no-reboot)
vof=(-M "$pseries,x-vof=on" -icount "shift=0,sleep=off")
powernv=(-m 1G -device "ipmi-bmc-sim,id=bmc" -device "isa-ipmi-bt,bmc=bmc,irq=10")
drive=(-drive "if=none,id=stick,format=raw,readonly=on,file=$stick")
usb=("${drive[@]}" -device qemu-xhci -device "usb-storage,drive=stick")
virtio=(-M "$pseries" "${drive[@]}" -device "virtio-blk-pci,drive=stick")
quick="pause=0 run=ppc.count.instructions"

# kernel SETTINGS QEMU-ARGUMENT...
kernel() {
	capture "${qemu_ppc[@]}" -kernel build/pmucheck.elf -append "$@"
}

passes() {
	is "$1: it passes and powers off" "$(verdict "$out") $status" "0 0"
}

write_stick pause=0
capture "${qemu_ppc[@]}" -M pseries -cpu power9 "${usb[@]}"
is "USB stick under SLOF: it fails and powers off" "$(verdict "$out") $status" "1 0"
has "SLOF booted it" "$out" '^# bios: .*SLOF'
has "plain QEMU's overflows are wrong" "$out" '^not ok [0-9]+ ppc\.overflow\.'
has "and it does not sample" "$out" '^not ok [0-9]+ ppc\.sample\.'
ok "the verdict is the last line" grep -q '^# pmucheck: FAIL' <(tail -n 1 "$out")

# As Notepad saves it, and many clusters long. bootargs come after the file.
{
	printf '\xef\xbb\xbfLabel = from the file\r\nseed=5\r\n'
	for ((i = 0; i < 1500; i++)); do printf '# comment %s, to fill the clusters\r\n' $i; done
	printf 'pt.ctl=tsc\r\npause=0\r\nRUN=ppc.count.instructions,pt.*'
} >"$tmp/cfg"
on_stick mcopy -o "$tmp/cfg" ::/pmucheck.cfg
capture "${qemu_ppc[@]}" "${virtio[@]}" -smp 2 \
	-prom-env 'boot-command=boot disk:1,\pmucheck.elf seed=7'
passes "virtio disk under SLOF"
has "the start of pmucheck.cfg is read" "$out" '^# label: from the file'
has "and its end, and bootargs win" "$out" '^# settings: seed=7 run=ppc\.count\.instructions'
has "the header says so" "$out" '^# config: pmucheck.cfg on the boot volume, then boot arguments'
has "both CPUs ran" "$out" '^# cpus: 2 of 2'

kernel "$quick" "${vof[@]}" -smp 8,threads=1
passes "-kernel under VOF"
has "all eight CPUs are one type" "$out" '^# cpu 0-7: POWER'
has "the header says that no file was read" "$out" '^# config: boot arguments; no pmucheck.cfg'
has "and names the build" "$out" \
	"^# image: 0x[0-9a-f]+ id=$(readelf -n build/pmucheck.elf | grep -oP 'Build ID: \K.{16}')"
machine=(-uuid 12345678-0000-0000-0000-0000000000ab -rtc "base=2031-12-28T19:47:00")
kernel "$quick" "${vof[@]}" "${machine[@]}"
has "RTAS gives the date" "$out" '^# date: 2031-12-28T19:4[78]:[0-9]{2}'
has "the system id is the serial" "$out" '^# serial: 12345678-'
kernel "$quick identity=no" "${vof[@]}" "${machine[@]}"
lacks "identity=no leaves it out" "$out" 12345678-
kernel "$quick cpus=2-3" "${vof[@]}" -smp 4
has "cpus= chooses" "$out" '^# cpu 2-3: POWER'
kernel "$quick exit=reboot" "${vof[@]}"
passes "exit=reboot"
kernel "pause=0 rnu=ppc.*" "${vof[@]}"
is "a mistyped key is status 2" "$(verdict "$out")" 2
has "and is named" "$out" "^Bail out! bootargs: unknown key 'rnu'"
kernel "pause=0 run=pt.*" "${vof[@]}"
is "the other architecture's checks exercise nothing" "$(verdict "$out")" 77

printf 'label=from the initrd\n' >"$tmp/cfg"
kernel "$quick" -M powernv9 "${powernv[@]}" -smp 2 -initrd "$tmp/cfg"
passes "skiboot"
clock=$(date -u +%s -d "$(grep -aoP '^# date: \K[-0-9T:]+' "$out" || echo 1970-01-01)")
ok "OPAL gives the date, from a BMC that has the host's" test $((($(date +%s) - clock) / 300)) = 0
has "the initrd is pmucheck.cfg" "$out" '^# label: from the initrd'
has "in hypervisor state on both CPUs" "$out" '^# caps 0-1: hypervisor-state'

# kexec leaves a guest with a flat tree in r3 and no firmware. So does QEMU for its own firmware,
# which here is one absolute branch, at the reset vector, to the payload.
entry=$(readelf -h build/pmucheck-grub.elf | awk '/Entry point/ { print $NF }')
perl -se 'print "\0" x 0x100, pack "N", 0x48000002 | hex $entry' -- -entry="$entry" >"$tmp/bios"
"${qemu_ppc[@]}" -M "$pseries" -bios "$tmp/bios" -device loader,file=build/pmucheck-grub.elf \
	</dev/null >"$com1" 2>"$err" &
qemu=$!
ok "started as by kexec in a guest, it says why it cannot run" await 'cannot start by kexec in a guest'
stop

# broken BYTES SETTINGS: two CPUs, with the memory loop's first instruction replaced.
broken() {
	local symbols loop start segment
	symbols=$(powerpc64-linux-gnu-nm build/ppc/pmucheck.debug)
	loop=0x$(awk '$3 == "memory_loop" { print $1 }' <<<"$symbols")
	start=0x$(awk '$3 == "image_start" { print $1 }' <<<"$symbols")
	segment=$(readelf -lW build/pmucheck.elf | awk '$1 == "LOAD" { print $2 }')
	cp build/pmucheck.elf "$tmp/broken.elf"
	printf %b "$1" | dd of="$tmp/broken.elf" bs=1 seek=$((loop - start + segment)) conv=notrunc \
		status=none
	capture "${qemu_ppc[@]}" -M "$pseries,x-vof=on" -smp 2 -kernel "$tmp/broken.elf" \
		-append "$quick,ppc.count.registers $2"
}

broken '\0\0\0\0' cpus=all
has "an illegal instruction fails its check" "$out" 'what: .*unexpected program interrupt .* 0x'
has "on both CPUs" "$out" 'cpus: 0-1'
has "and the run goes on" "$out" '^ok 2 ppc.count.registers'
broken '\x48\0\0\0' "cpus=1 timeout=1" # a branch to itself
has "a CPU that hangs fails its check" "$out" 'what: the CPU hung'
is "and the machine still powers off" "$(verdict "$out") $status" "1 0"

# The pause runs out by itself; a key holds the verdict until another one.
kernel "$quick pause=1" -M "$pseries,x-vof=on"
passes "pause=1"
mkfifo "$tmp/keys"
exec {keys}<>"$tmp/keys"
"${qemu_ppc[@]}" -M "$pseries,x-vof=on" -kernel build/pmucheck.elf -append "$quick pause=100" \
	<&"$keys" >"$com1" 2>"$err" &
qemu=$!
await 'press a key to stay' && printf x >&"$keys"
ok "a key holds the verdict" await 'Press a key to leave'
while kill -0 $qemu 2>/dev/null; do printf x >&"$keys" && sleep 0.1; done
ok "and another lets go" wait $qemu

if full; then
	kernel "$quick" -M "$pseries"
	passes "-kernel under SLOF"
	for chip in 8 10; do
		kernel "$quick" -M powernv$chip "${powernv[@]}"
		passes "skiboot on POWER$chip"
	done
	kernel "$quick" "${vof[@]}" -smp 64 -m 1G
	passes "64 CPUs"
	has "all ran" "$out" '^# cpus: 64 of 64'

	fail='dev /cpus/@2 s" fail" encode-string s" status" property device-end'
	capture "${qemu_ppc[@]}" "${virtio[@]}" -smp 3 -prom-env "boot-command=$fail boot"
	has "a CPU that failed its self-test is named" "$out" 'thread 0x2 is marked as failed'
	is "and fails the run" "$(verdict "$out")" 1

	words=(-prom-env "boot-command=boot disk:1,\\pmucheck.elf $quick")
	: >"$tmp/cfg"
	on_stick mcopy -o "$tmp/cfg" ::/pmucheck.cfg
	capture "${qemu_ppc[@]}" "${virtio[@]}" "${words[@]}"
	passes "an empty pmucheck.cfg"
	on_stick mdel ::/pmucheck.cfg
	capture "${qemu_ppc[@]}" "${virtio[@]}" "${words[@]}"
	passes "no pmucheck.cfg"
	head -c 70000 /dev/zero | tr '\0' '\n' >"$tmp/cfg"
	on_stick mcopy "$tmp/cfg" ::/pmucheck.cfg
	capture "${qemu_ppc[@]}" "${virtio[@]}" "${words[@]}"
	has "one that is too large is refused" "$out" '^Bail out! pmucheck.cfg: larger than'
fi
finish
