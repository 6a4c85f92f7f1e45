#!/bin/bash
# Linux's drivers for AMD's counters, IBS and LBR stack, written against real silicon, on the simulator.
. tests/lib.sh
. tests/linux/guest.sh

if ! full; then
	skip "Linux and perf count and sample on AMD" "only in make test-full"
	finish
fi
linux_prepare || finish
ok "the sampled program builds" cc -O1 -o "$tmp/stores" tests/linux/stores.c
ok "the counted program builds" cc -O1 -o "$tmp/spin" tests/linux/spin.c

# gained EVENT: how many more of it a million more passes of the loop count.
gained() {
	local turns
	for turns in 1000000 2000000; do
		linux_section "count$turns"
	done | awk -v event="$1:u" '$2 == event { last = $1 - last } END { print last }'
}

# An interrupt or a page fault adds one, and the two runs do not have equally many.
# shellcheck disable=SC2317 # called through ok
near() {
	test "$1" -ge $(($2 - 20)) -a "$1" -le $(($2 + 20))
}

# mostly_in_loops SECTION: both loops have many samples, and those of ./stores are nearly all there.
# shellcheck disable=SC2317 # called through ok
mostly_in_loops() {
	linux_section "$1" | awk '$2 ~ /^fill_/ { n[$2]++ } $2 == "main" { other++ }
		END { exit !(n["fill_left"] > 20 && n["fill_right"] > 20 && other < n["fill_left"] / 4) }'
}

for cpu in ${CPUS:-bulldozer zen2 zen4}; do
	linux_run "$cpu" tests/linux/amd.sh "$tmp/stores" "$tmp/spin"
	has "$cpu: Linux boots and powers off" "$out" '^==== end'
	has "$cpu: the kernel finds the counters" <(linux_section dmesg) 'Performance Events:.*AMD PMU'
	has "$cpu: the kernel finds IBS" <(linux_section devices) ibs_op
	lacks "$cpu: the kernel objects to nothing" <(linux_section dmesg) \
		'unchecked MSR access|WARNING:|Call Trace|unknown reason'

	ok "$cpu: perf counts the instructions" near "$(gained instructions)" 2000000
	ok "$cpu: perf counts the branches" near "$(gained branches)" 1000000
	ok "$cpu: a counter samples the loops" mostly_in_loops cpu
	ok "$cpu: fetch sampling finds the loops" mostly_in_loops ibs_fetch

	linux_section truth | sort -u >"$tmp/truth"
	linux_section ibs_op | grep . | sort -u >"$tmp/stored"
	ok "$cpu: op sampling finds many stores" test "$(wc -l <"$tmp/stored")" -gt 30
	# The RET of each function loads from the stack.
	is "$cpu: each has an address that its function stores to" \
		"$(comm -23 "$tmp/stored" "$tmp/truth" | grep -vc '^7ff')" 0

	[[ $cpu == zen[45] ]] || continue
	for loop in fill_left fill_right; do
		has "$cpu: the branch stack has the loop of $loop" <(linux_section branches) " $loop\S* $loop"
	done
	has "$cpu: and a call" <(linux_section branches) ' main\S* fill_'
	lacks "$cpu: and no branch from one to the other" <(linux_section branches) \
		'fill_left\S* fill_right|fill_right\S* fill_left'
done
finish
