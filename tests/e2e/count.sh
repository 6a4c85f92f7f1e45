#!/bin/bash
# What users do with counters besides the suite: guests, `count.event=`, and a platform's counters.
. tests/lib.sh
. tests/support/intel_part.sh

for cpu in guest-counters guest-v1; do
	pmu run --cpu $cpu run=count
	is "$cpu, with nothing but counters, passes" "$status" 0
	has "and counts exactly" "$out" '^ok [0-9]+ count\.exact\.instructions$'
done

pmu run --cpu guest-counters run=count.exact --defect count-dead
has "a guest whose counters all read 0 is told so" "$out" 'offered but dead'
pmu run --cpu guest-no-pmu run=count
is "a guest with no PMU exercises nothing" "$status" 77
pmu run --no-sim run=count
is "nor does an AMD guest whose four counters are dead" "$status" 77
has "which says why" "$out" 'SKIP the hypervisor offers no PMU'

while read -r cpu terms; do
	pmu run --cpu "$cpu" run=count.event.custom "count.event=$terms"
	has "$terms passes on $cpu" "$out" '^ok 1 count.event.custom$'
done <<'EOF'
skylake branches:u
icelake cpu/event=0x2e,umask=0x41,counter=5/k
nehalem instructions,cmask=1,inv
zen4 r00c8
EOF

pmu run --cpu skylake run=count.event.custom count.event=cycles,eq
is "a term that the core lacks stops the run" "$status" 2
ok "and names the bit" grep -q 'CPUID.23H.0:EBX\[1\]' "$out" "$err"

# With Hyper-Threading off these cores have eight counters, and errata of PMC4 to 7.
while read -r name signature version capabilities expected; do
	intel_part "$name" "$signature" 0x7ffafbff \
		"eax=0x0730080$version ebx=0x00000000 ecx=0x00000000 edx=0x00000603" "$capabilities"
	pmu run --cpu "$tmp/$name.txt" --sim audit=on run=count.write.controls,count.control,count.freeze.pmi
	is "$name with eight counters passes" "$status" 0
	has "and names its erratum" "$out" "$expected"
	ok "and has its registers back" test -z "$(grep 'audit: cpu' "$err")"
done <<'EOF'
ivybridge 0x000306a9 3 0x31c3 left out: IA32_PERFEVTSEL4 to 7: erratum BV80
broadwell 0x000306d4 3 0x32c4 count.control.rings # XFAIL erratum BDM126
skylake 0x000506e3 4 0x33c5 count.freeze.pmi # XFAIL erratum SKL090
EOF

pmu run --cpu ivybridge --defect status-stuck run=count.status.overflow
has "a status bit that sticks is known on Ivy Bridge" "$out" 'count.status.overflow # XFAIL erratum BV38'

for ((seed = 1; seed <= 20; seed++)); do
	pmu run --cpu skylake --vary $seed run=count.exact.together
	grep -q platform_uses "$out" && break
done
has "counters that the platform left running are named" "$out" '^# caps .* platform_uses=(PMC|fixed)'
is "and are no obstacle" "$status" 0
finish
