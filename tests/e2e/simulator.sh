#!/bin/bash
# The simulator's core: a guest of its own, its arguments, machine shapes and odd identities.
. tests/lib.sh

plugin=$PWD/build/pmucheck-sim.so
qemu=(timeout 60 qemu-system-x86_64 -nodefaults -display none -no-reboot -serial stdio -M q35 -cpu max
	-bios "$tmp/guest" -device isa-debug-exit)
icount=(-icount "shift=5,sleep=off")

nasm -f bin -o "$tmp/guest" tests/e2e/simulator.asm
capture "${qemu[@]}" "${icount[@]}" -global isa-debug-exit.iobase=0xf4 -plugin "$plugin"
is "a bare 32-bit guest finds what the core supplies" "$(<"$out")" abcdefghijklmn

refused() {
	capture "${qemu[@]}" "${@:2}"
	is "refused: $1" "$status $(grep -c "^pmucheck-sim: error: .*$1" "$err")" "1 1"
}
refused "-icount" -plugin "$plugin"
refused "expected on or off" "${icount[@]}" -plugin "$plugin,stats=maybe"
refused "no such file" "${icount[@]}" -plugin "$plugin,cpu=$tmp/absent"
refused "the last is 0" "${icount[@]}" -plugin "$plugin,defect=cpu-hang@1"
refused "even number" "${icount[@]}" -plugin "$plugin,threads=2"
refused "needs vary" "${icount[@]}" -plugin "$plugin,harsh=on"
refused "needs start-at" "${icount[@]}" -plugin "$plugin,pause=on"

pmu run --sim stats=on
is "the suite passes" "$status" 0
count=$(awk '/^pmucheck-sim: cpu 0: [0-9]+ instructions/ { print $4 }' "$err")
ok "in 1 to 400 million instructions" test "$count" -gt 1000000 -a "$count" -le 400000000
note "$count instructions"

pmu run --cpu alderlake-p --cpu alderlake-e --smp 4 --sim threads=2 --sim x2apic=on \
	run='pt.output.pmi,pt.timing.*,pebs.buffer.*'
is "a hybrid with sibling threads and x2APIC passes" "$status" 0
has "with P-cores first" "$out" '^# cpu 0-1: .*core=P'
has "then E-cores" "$out" '^# cpu 2-3: .*core=E'

pmu run --smp 2 --defect pt-interrupt-fup-lost@1 run=pt.flow.interrupts
is "timer interrupts reach a trace on the second CPU" "$status" 1

for copy in first second; do
	pmu run --smp 3 --vary 1 'run=pt.power.*,pt.flow.interrupts'
	cp "$out" "$tmp/$copy"
done
ok "a varied run on three CPUs repeats exactly" cmp "$tmp/first" "$tmp/second"

# odd NAME STATUS SED-SCRIPT: an identity made from a sound one.
odd() {
	sed -E "$3" tests/fuzz/seeds/cpufile/plain >"$tmp/odd"
	full || set -- "$@" run='pt.msr.*,pt.flow.near,pt.timing.*,pebs.msr.*,pebs.record.*'
	pmu run --cpu "$tmp/odd" "${@:4}"
	is "$1" "$status" "$2"
}
odd "a sound file" 0 ''
odd "an unknown model" 0 's/0x000506e3/0x000f06f3/'
odd "an engineering sample without microcode" 0 's/0x000506e3/0x000506e0/; /0x0000008b/d'
odd "a guest" 0 's/0x0020801c/0x8020801c/'
odd "no PT subleaf 1" 0 '/0x00000014 0x01/d'
odd "empty PT bitmaps" 0 's/0x02490002 ebx=0x003f3fff/0x00000002 ebx=0x00000000/'
odd "PT without its leaf" 0 '/0x00000014/d'
odd "no clock leaves" 0 '/^ *0x0000001[56]/d'
odd "no extended leaves" 0 '/^ *0x8000000/d'
odd "no counters on a model that has them" 1 '/0x0000000a/d'
odd "a PEBS format that is not the model's" 1 's/33c5/0000/'
odd "CPUID cut at leaf 2, which hides every unit" 1 's/eax=0x00000016 ebx=0x756/eax=0x00000002 ebx=0x756/'

# powernv CHIP ARGUMENTS: bare metal, where the payload runs in hypervisor state and has no VPA.
powernv() {
	capture timeout 120 qemu-system-ppc64 -nodefaults -display none -serial stdio -M "powernv$1" -m 1G \
		-device ipmi-bmc-sim,id=bmc -device isa-ipmi-bt,bmc=bmc,irq=10 -icount shift=0,sleep=off \
		-kernel build/pmucheck.elf -append pause=0 -plugin "$plugin,cpu=power$1$2"
	has "powernv$1 passes" "$out" '^# pmucheck: PASS pass=[0-9]+ fail=0 skip=[0-2] inconclusive=0'
}
powernv 9 ''

if full; then
	powernv 8 ,vary=1
	powernv 10 ,vary=2
	pmu run --smp 64 --sim threads=2 --timeout 900 run='pt.power.*,pt.timing.tsc,pebs.tsc*'
	is "64 CPUs pass the checks that depend on time" "$status" 0
fi
finish
