#!/bin/bash
# The POWER checks on each simulated generation, and `ppc.events`.
. tests/lib.sh

for cpu in 970 power5+ power6 power7 power8 power9 power10 power11 power-next; do
	pmu run --cpu $cpu
	is "$cpu passes" "$status" 0
	for group in count overflow sample; do
		has "$cpu exercises ppc.$group" "$out" "^ok [0-9]+ ppc\\.$group\\.[a-z.]+\$"
	done
	case $cpu in
	power8) known=ppc.overflow.arming ;;
	power1?) known=ppc.sample.privilege ;;
	*) known= ;;
	esac
	is "$cpu leaves nothing open but its known fault" \
		"$(awk '/# (SKIP inconclusive|XFAIL)/ { print $3 }' "$out")" "$known"
done
lacks "a part that the tables lack skips nothing" "$out" '# SKIP'
ok "prove accepts the report" prove --exec cat "$out"

pmu run --cpu power10 --defect ppc-sample-pr-missing run=ppc.sample.privilege
is "POWER10's known fault does not excuse a flag that is always wrong" "$status" 1
pmu run --cpu 970 run=ppc.overflow.pending
has "a case that is left out is named" "$out" 'left out: MMCR0\[PMAO\]'

pmu run --cpu power9 --smp 4
is "four CPUs pass" "$status" 0
has "as one type" "$out" '^# cpu 0-3: POWER9'

only=run=ppc.events
pmu run --cpu power9 $only 'ppc.events={r401E0, cycles, instructions}'
is "a set of the user's runs" "$status" 0
has "with sample enable" "$out" 'measured: .* mmcra 1$'
has "and the marked event counts" "$out" 'measured: 0x401e0 PMC4 marked [1-9]'
pmu run --cpu power9 $only ppc.events=r401e0,cycles --defect ppc-no-marking
is "a marked event that never counts fails" "$status" 1
pmu run --cpu power6 $only ppc.events=r70088,instructions
has "POWER6 samples for a VMX event that Linux misses" "$out" 'measured: .* mmcra 60000001$'
pmu run --cpu power6 $only ppc.events=cycles
has "and not for cycles" "$out" 'measured: .* mmcra 60000000$'
pmu run --cpu power9 $only ppc.events=r45050
is "events that never occur prove nothing" "$status" 77

pmu run --cpu power9 ppc.events=r401e0,r40002
is "a set that cannot be scheduled is status 2" "$status" 2
has "and the clash is named" "$out" 'event 0x40002 .* clashes with 0x401e0'
pmu run --cpu power9 ppc.events=r30401e0
is "so is a reserved mode" "$status" 2
has "with the reason" "$out" 'reserved sampling mode'
finish
