#!/bin/bash
# The x86 scenarios: healthy parts pass, and a failure shrinks to its cause and repeats.
. tests/lib.sh
. tests/support/sweep.sh

cpus=(alderlake-n skylake core2 icelake-guest k10 amd)
rounds=$(full && echo 20 || echo 1)
for cpu in "${cpus[@]}"; do
	for seed in $(seq "$rounds"); do
		echo "$cpu-$seed --cpu $cpu --vary $seed seed=$seed run=mix.x86"
	done
done | sweep "$tmp/runs"
for cpu in "${cpus[@]}"; do
	for seed in $(seq "$rounds"); do
		recall "$tmp/runs" "$cpu-$seed"
		has "$cpu passes its scenarios, varied by $seed" "$out" '^ok 1 mix\.x86$'
	done
done

# shrinks DEFECT OPTIONS: to one step with just those options, which the printed line repeats.
shrinks() {
	local what repeat
	pmu run --cpu alderlake-n --defect "$1" run=mix.x86
	has "$1 shrinks to one step" "$out" 'scenario: it fails with 1 of'
	has "with $2" "$out" "scenario: with $2\$"
	what=$(grep '^#   what:' "$out")
	read -ra repeat < <(sed -n 's/^#   repeat: //p' "$out")
	pmu run --cpu alderlake-n --defect "$1" "${repeat[@]}"
	is "and its repeat line gives the same failure" "$status $(grep '^#   what:' "$out")" "1 $what"
}

shrinks count-running-write-lost 'counters=1, counters rewritten=1'
shrinks pt-xsaves-stale-offset 'PT=1, PT saved by XSAVES=1'
finish
