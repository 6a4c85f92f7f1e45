#!/bin/bash
# The whole suite passes on the CPUID and MSR values of real cores; under FULL=1 also on four CPUs.
. tests/lib.sh
. tests/support/sweep.sh

if [[ ! -d $DATA/cpus ]]; then
	skip "real identities pass" "no $DATA/cpus"
	finish
fi

counts=(1)
full && counts+=(4)
for file in "$DATA"/cpus*/*.txt; do
	for smp in "${counts[@]}"; do
		echo "$(basename "$file" .txt)-on-$smp --cpu $file --smp $smp"
	done
done >"$tmp/plan"
sweep "$tmp/runs" <"$tmp/plan"

while read -r name _; do
	recall "$tmp/runs" "$name"
	case $name in
	skip-zhaoxin-*) expected=77 ;;
	*) expected=0 ;;
	esac
	is "$name ends with status $expected" "$status" $expected
done <"$tmp/plan"
finish
