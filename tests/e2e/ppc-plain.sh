#!/bin/bash
# QEMU's own PMU is the one that we did not write. This pins what the checks find in it.
. tests/lib.sh

# points REGEX: the ids of those result lines, on one line.
points() {
	grep -aE "$1" "$out" | grep -aoE '^(not )?ok [0-9]+ [^ ]+' | sed 's/.* //' | xargs
}

sound=(ppc.count.{cycles,freeze.all,freeze.groups,instructions,registers,running,user} ppc.overflow.arming)
faulty=(mix.power ppc.count.events ppc.count.freeze.{each,kernel,latch,mark,trigger,user,wait}
	ppc.count.width ppc.overflow.alert)
if qemu-system-ppc64 --version | grep -q 'version 7\.'; then
	faulty+=(ppc.overflow.{freeze,interrupt,pending})
else
	sound+=(ppc.overflow.{freeze,interrupt,pending})
fi
faulty+=(ppc.sample.{address,continuous,disable,enable,events,hold,interrupt,load,modes}
	ppc.sample.{ordinary,privilege,source,store,threshold,type} machine.units)
sound+=(machine.cpus)

pmu run --no-sim --arch ppc waive=
is "without the waivers it fails" "$status" 1
is "exactly these checks fail" "$(points '^not ok')" "${faulty[*]}"
is "and exactly these pass" "$(points '^ok [^#]*$')" "${sound[*]}"
has "counters are too wide" "$out" 'observed: 0x1000[0-9a-f]{5}'
has "FCS does not freeze" "$out" 'MMCR0\[FCS\]: PMC1 .* was not frozen'
has "nothing is marked" "$out" 'should count marked instructions, but counted none'

pmu run --no-sim --arch ppc
is "with them it passes" "$status" 0
is "they cover those checks" "$(points '# XFAIL waived')" "${faulty[*]}"
lacks "and none is idle" "$out" 'unexpected pass'
finish
