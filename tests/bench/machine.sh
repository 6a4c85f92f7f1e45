#!/bin/bash
# Large simulated machines: how busy a soak keeps 16 CPUs, and what the suite costs on 64.
set -euo pipefail
export LC_ALL=C TIMEFORMAT='%0U %0S'

# row WHAT VALUE UNIT TARGET MET
row() {
	printf '%-52s %8d %s  %s  %s\n' "${@:1:4}" "$( (($5)) && echo met || echo MISSED)"
}

busy=$(build/pmucheck run --smp 16 run=soak soak=1 2>/dev/null |
	sed -n 's/^# soak: total.* busy \([0-9]*\)%$/\1/p')
row "a soak's share of time at work, mean of 16 CPUs" "$busy" % ">= 85" $((busy >= 85))

read -r user system < <({ time build/pmucheck run --smp 64 >/dev/null 2>&1; } 2>&1)
row "run --smp 64, CPU time" $((user + system)) s "<= 20" $((user + system <= 20))
