#!/bin/bash
# Linux's counter, LBR and BTS drivers and perf, all written against real silicon, on the simulator.
. tests/lib.sh
. tests/linux/guest.sh

ROUNDS=5000

if ! full; then
	skip "Linux and perf count a program and record its branches" "only in make test-full"
	finish
fi
linux_prepare || finish
ok "the counted program assembles" nasm -f elf64 -DROUNDS=$ROUNDS -o "$tmp/calls.o" tests/linux/calls.asm
ok "and links" ld -o "$tmp/calls" "$tmp/calls.o"

address() {
	nm "$tmp/calls" | awk -v name="$1" '$3 == name { sub(/^0+/, "", $1); print $1 }'
}

# The branches of a round, in order: source and target.
for branch in round:outer outer:inner skip:leave_inner leave_inner:leave_outer \
	leave_outer:after_outer again:round; do
	echo "$(address "${branch%:*}") $(address "${branch#*:}")"
done >"$tmp/truth"

# counted SECTION EVENT
counted() {
	linux_section "$1" | awk -v event="$2:u" '$2 == event { print $1 }'
}

# shellcheck disable=SC2317 # ok calls it
within() {
	test "$1" -ge "$2" -a "$1" -le "$3"
}

# Of perf's branch stacks, newest first: the entries inside the program, and those among them that
# are no branch of it or do not lead to the next.
judge_stacks() {
	awk 'NR == FNR { place["0x" $1 "/0x" $2] = FNR; next }
	{
		newer = 0
		for (i = 1; i <= NF; i++) {
			split($i, field, "/")
			if (length(field[1]) > 10 || length(field[2]) > 10)
				continue
			this = place[field[1] "/" field[2]]
			entries++
			wrong += !this || (newer && newer != this % 6 + 1)
			newer = this
		}
	}
	END { print entries + 0, wrong + 0 }' "$tmp/truth" -
}

# Legacy LBR, and architectural LBR, which Linux reads with XSAVES.
for cpu in ${PARTS:-icelake sapphirerapids}; do
	linux_run "$cpu" tests/linux/counters.sh "$tmp/calls"
	has "$cpu: Linux boots and powers off" "$out" '^==== end'
	lacks "$cpu: no MSR access faults" <(linux_section dmesg) 'unchecked MSR access'
	lacks "$cpu: the kernel warns of nothing" <(linux_section dmesg) 'WARNING:|Call Trace|Uhhuh'

	instructions=$((15 * ROUNDS + 6))
	is "$cpu: perf stat counts each instruction" "$(counted stat instructions)" $instructions
	# Page faults and interrupts count as branches too.
	ok "$cpu: and each branch" within "$(counted stat branches)" $((6 * ROUNDS + 3)) $((6 * ROUNDS + 10))
	ok "$cpu: hardly any is mispredicted" within "$(counted stat branch-misses)" 1 20
	ok "$cpu: a round takes 6 to 20 cycles" within "$(counted stat cycles)" $((6 * ROUNDS)) $((20 * ROUNDS))
	ok "$cpu: the retiring share of the slots is the instructions, within 3%" \
		within "$(counted topdown topdown-retiring)" $((instructions * 97 / 100)) $((instructions * 103 / 100))

	read -r entries wrong < <(linux_section branches | judge_stacks)
	note "$cpu: $entries LBR entries"
	ok "$cpu: perf record -b gives 32 entries in each of 74 samples" within "$entries" 2300 2368
	is "$cpu: each is a branch of the program, in order" "$wrong" 0

	linux_section stacks | grep . >"$tmp/stacks"
	is "$cpu: --call-graph lbr gives 74 stacks" "$(wc -l <"$tmp/stacks")" 74
	is "$cpu: they are the program's three" "$(sort -u "$tmp/stacks" | xargs -d '\n' printf '[%s]')" \
		'[inner outer main _start ][main _start ][outer main _start ]'

	is "$cpu: intel_bts gives each branch as often as it was taken" \
		"$(linux_section bts | grep -E '^[0-9a-f]{6} [0-9a-f]{6} ' | grep -v "^$(address _start) " | sort | xargs)" \
		"$(awk -v n=$ROUNDS '{ print $0, n - (NR == 6) }' "$tmp/truth" | sort | xargs)"
done
finish
