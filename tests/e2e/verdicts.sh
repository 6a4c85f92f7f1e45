#!/bin/bash
# A PASS means that every unit of every CPU was seen to work.
. tests/lib.sh
. tests/support/sweep.sh

# An Alder Lake E-core whose BIOS hides PT and PEBS.
cat >"$tmp/hidden.txt" <<'END'
CPU:
   0x00000000 0x00: eax=0x00000020 ebx=0x756e6547 ecx=0x6c65746e edx=0x49656e69
   0x00000001 0x00: eax=0x00090672 ebx=0x00000800 ecx=0x7ffafbff edx=0xbfebfbff
   0x00000007 0x00: eax=0x00000000 ebx=0x00000000 ecx=0x00000000 edx=0x00008000
   0x0000000a 0x00: eax=0x07300605 ebx=0x00000000 ecx=0x00000007 edx=0x00008603
   0x0000001a 0x00: eax=0x20000001 ebx=0x00000000 ecx=0x00000000 edx=0x00000000
msr 0x1a0 0x851089
END
hybrid=(run --cpu alderlake-p --cpu "$tmp/hidden.txt")

pmu "${hybrid[@]}" run=pt.flow.near,pebs.regs.values
ok "units that the BIOS hides fail, with no require" failed machine.units
has "on that CPU, and with the bit" "$out" '^#   what: this model has PT, but CPUID.*\[25\]'
has "checks that ran on only some CPUs are counted" "$out" ' partial=2 '
pmu "${hybrid[@]}" run=pt.flow.near require=pt.flow waive=machine.units
ok "require must hold on every CPU" failed require:pt.flow
pmu "${hybrid[@]}" run=pt.flow.near require=pt.flow:core=p waive=machine.units:core=e
is "unless it names a core type" "$status" 0

pmu run run=pebs.msr require=pebs
ok "registers alone do not meet a requirement of a unit" failed require:pebs
pmu run --defect cpu-hang waive=pt.ptwrite.filtered
ok "a waiver does not cover a hang" failed pt.ptwrite.filtered
has "and the report says that it hung" "$out" '^#   what: the CPU hung'
pmu run --cpu icelake --defect pt-range-above-4k-corrupt run=pt.output.large
ok "wrong data is never inconclusive" failed pt.output.large
pmu run --smp 2 --defect pt-interrupt-fup-lost@1
ok "interrupts are judged off the boot CPU too" failed pt.flow.interrupts

pmu run --smp 4 run=mix
is "a long check on a slow machine is no hang" "$status" 0

pmu run --cpu power9 run=soak soak=1 require=soak
is "POWER soaks" "$status" 0
pmu run soak=28800 soak.round=3
is "a soak with a leftover round is refused" "$status" 2
pmu run run=pt.flow.near 'label=“Büro” 4'
has "a label may have curly quotes and accents" "$out" "^# label: 'Buro' 4$"
pmu run --defect pt-tnt-flip-once repeat=3
has "repeat counts the failures" "$out" '^#   repeated: failed [1-3] of 3 runs$'
finish
