#!/bin/bash
# Faults that were seen in the field are caught, and the odd but healthy machines are survived.
. tests/lib.sh
. tests/support/sweep.sh

"$PMUCHECK" list defects >"$tmp/defects"

# caught FAULT DEFECT
caught() {
	local check
	check=$(awk -v name="$2" '$1 == name { print $2 }' "$tmp/defects")
	pmu run --defect "$2" "run=$check"
	ok "caught: $1" failed "$check"
}

caught "single-range output above 4 KiB holds wrong data" pt-range-above-4k-corrupt
caught "a jump out of a filter range gives TIP.PGD with no IP" pt-filter-pgd-no-ip
caught "a guest's TMA packets are corrupt" pt-tma-corrupt
caught "a hypervisor ignores the adaptive bit" pebs-always-adaptive
caught "the PMI is never delivered" pebs-no-pmi
caught "no PEBS record is written" pebs-silent
caught "lock and STLB-miss bits are swapped on an E-core" pebs-lock-tlb-swapped
caught "POWER sampling stays on" ppc-marking-stays-on
caught "POWER8 loses the interrupt" ppc-interrupt-lost
caught "a guest's counters all read 0" count-dead
caught "the LVT entry is not masked at a PMI" pmi-lvt-unmasked
caught "a plain overflow raises no PMI" pmi-overflow-lost
caught "a guest without PT can use the RTIT registers" pt-hidden-registers-work
caught "a guest's records hold the host's branches" pebs-lbr-host-leak
caught "an instruction that is emulated gives no record" pebs-emulated-lost
caught "a user-only trace resumes with no TIP.PGE, once in 1,000" pt-user-pge-lost-1k
caught "output addresses lose their high bits" pt-output-high-bits-lost
caught "POWER raises no alert for a counter that is already negative" ppc-negative-no-alert
caught "POWER9's branch event counts 0" ppc-branch-event-dead

# survived SITUATION REMARK ARGUMENT...: varies the machine until the simulator says that the run
# met the situation. No run on the way may fail.
survived() {
	local situation=$1 remark=$2 seed
	shift 2
	for seed in {1..24}; do
		pmu run --vary "$seed" --sim stats=on "$@"
		if ((status != 0)) || grep -q "met: $remark$" "$err"; then break; fi
	done
	has "met: $situation" "$err" "met: $remark$"
	is "survived: $situation" "$status" 0
}

survived "the platform left PT running" pt-left-running --cpu skylake 'run=pt.msr.*,pt.output.*'
survived "the platform left junk in the PT registers" pt-junk 'run=pt.msr.*,pt.ptwrite.*'
survived "CR3 has low bits set" cr3-low-bits --cpu skylake 'run=pt.filter.*'
survived "a re-enabled trace has no PSB" pt-no-psb --cpu skylake 'run=pt.output.*,pt.msr.*'
survived "retire latency shares the first word" pebs-retire-latency --cpu meteorlake-p \
	'run=pebs.adaptive.*'
survived "Haswell writes a zero status" pebs-zero-status --cpu haswell 'run=pebs.record.*'
survived "one buffer holds several sizes" pebs-mixed-sizes --cpu sapphirerapids \
	run=pebs.adaptive.mixed
survived "architectural records are split" pebs-split-record --cpu pantherlake-p \
	'run=pebs.adaptive.*'
survived "POWER7+ flags samples invalid" ppc-invalid-sample --cpu power7+ 'run=ppc.sample.*'
survived "POWER7 counters roll back" ppc-rollback --cpu power7 'run=ppc.overflow.*'

pmu run --cpu icelake-guest 'run=pebs.*' 'require=pebs.record.*'
is "survived: a guest has format 4 without the baseline bit" "$status" 0
finish
