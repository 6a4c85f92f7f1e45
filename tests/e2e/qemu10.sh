#!/bin/bash
# The simulator in QEMU 10.0, under FULL=1. Unless that is the QEMU installed, it is unpacked from
# bookworm-backports into build/qemu10, and the system's own is left alone.
. tests/lib.sh
. tests/support/backports.sh

is_qemu10() {
	[[ $(qemu-system-x86_64 --version) == *"version 10.0"* ]]
}

if ! full; then
	skip "QEMU 10.0" "only under make test-full"
	finish
fi
is_qemu10 || unpack_qemu10 >"$tmp/log" 2>&1 || note "$(<"$tmp/log")"
PATH=$qemu10/bin:$PATH
if ! is_qemu10; then
	skip "QEMU 10.0" "bookworm-backports cannot be reached"
	finish
fi

# expect STATUS ARGUMENT...
expect() {
	pmu run "${@:2}"
	is "run ${*:2}" "$status" "$1"
}
expect 0 --cold
has "the report names the release" "$out" '^# simulated: .* QEMU 10\.0'
expect 0 --cpu skylake --vary 1
cp "$out" "$tmp/first"
expect 0 --cpu skylake --vary 1
ok "a seed repeats its run" cmp "$tmp/first" "$out"
expect 0 --cpu alderlake-p --cpu alderlake-e --smp 4 --sim x2apic=on --sim threads=2
expect 1 --defect cpu-hang
expect 1 --defect cpu-fault
expect 77 --no-sim
for cpu in 970 power5+ power6 power7 power8 power9 power10; do
	expect 0 --cpu $cpu
done
expect 0 --cpu power9 --smp 4 --vary 1
expect 1 --defect ppc-interrupt-lost
ok "the core's own tests pass" env FULL= tests/e2e/simulator.sh
finish
