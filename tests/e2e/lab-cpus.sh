#!/bin/bash
# Every CPU: merging, hybrids, x2APIC, and a CPU that hangs or faults.
. tests/lib.sh

pmu run --smp 4 --defect cpu-hang@2 run=pt.ptwrite timeout=1
is "a hung CPU fails the run" "$status" 1
has "the failure lists it" "$out" '^#   cpus: 2$'
has "and says that it hung" "$out" '^#   what: the CPU hung'
has "the other CPUs passed that check" "$out" '^#   also: pass on 0-1,3$'
has "the run reached its end" "$out" '^# pmucheck: FAIL'

pmu run --smp 4 --defect cpu-fault@3 run=pt.ptwrite
has "an unexpected fault gives the vector and RIP" "$out" \
	'unexpected #GP \(vector 13, error code 0x0\) at rip 0x[0-9a-f]+, image\+0x'
has "and the registers" "$out" '^#   context: rax [0-9a-f]+ rbx'
has "only that check fails" "$out" '^# pmucheck: FAIL pass=[1-9][0-9]* fail=1 '
pmu run --smp 4 --defect cpu-fault@3 run=pt.ptwrite 'waive=pt.*:model=06_be'
is "a waiver for this model accepts it" "$status" 0
pmu run --smp 4 --defect cpu-fault@3 run=pt.ptwrite 'waive=pt.*:model=06_4f'
is "one for another model does not" "$status" 1
pmu run --smp 4 --defect cpu-fault@3 run=pt.ptwrite cpus=0-2
is "nor is a CPU run that was not chosen" "$status" 0

pmu run --smp 4 --cpu skylake --cpu alderlake-n run=pt.ptwrite.payloads,pebs.regs
is "a hybrid passes" "$status" 0
is "with two core types" "$(grep -c '^# cpu [0-9]' "$out")" 2
has "each judged by its own capabilities" "$out" '^#   also: skip on .*PTWRITE'

pmu run --smp 4 --sim x2apic=on run=pt.power,pt.output.pmi,pebs.buffer
is "interrupts work in x2APIC mode" "$status" 0
has "which the report names" "$out" 'apic=x2apic'
has "a store from another core wakes a sleeper" "$out" '^ok [0-9]+ pt\.power\.store$'

full || finish

pmu run --smp 2 run=pt.ptwrite.payloads -- -smp maxcpus=6
is "empty sockets in the MADT are no missing CPUs" "$status $(grep -c '^# cpus: 2 of 2$' "$out")" "0 1"

pmu run --smp 64 --sim threads=2 run=pt,pebs
is "64 CPUs pass" "$status" 0
has "all of them" "$out" '^# cpus: 64 of 64$'
ok "in a report of at most 16 KiB" test "$(wc -c <"$out")" -le $((16 * 1024))

# With little memory below 4 GiB, the last CPUs' buffers can only lie above it.
pmu run --smp 16 run=pt,pebs dump=all -- -m 4200 -machine max-ram-below-4g=96M
is "memory above 4 GiB works" "$status" 0
has "for every CPU" "$out" '^# cpus: 16 of 16$'
has "some of which got their buffers there" "$out" 'skip on .*needs the image and its memory below 4 GiB'
finish
