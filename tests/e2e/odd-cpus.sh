#!/bin/bash
# Odd identities never crash or fail a check: guests, samples, missing leaves, empty bitmaps, new
# models. Where bare metal hides a unit that its model has, machine.units alone fails.
. tests/lib.sh
. tests/support/sweep.sh

# identity NAME [SETTING...]: an Ice Lake with PT and PEBS, but for the settings. An empty leaf is
# left out of the file.
identity() {
	local name=$1 top=0x1b signature=0x706e5 features=0x7ffafbff extended=0x02000000 \
		perfmon="0x08300805 0 0xf 0x8604" pt0="1 0xf 7 0" pt1="0x02490002 0x003f1fff 0 0" \
		crystal="2 0x4e 0 0" core="" arch=() capabilities="" misc=0x850089 microcode=0x2e
	(($# > 1)) && local "${@:2}"
	# shellcheck disable=SC2086 # the registers of a leaf are words
	{
		echo "CPU:"
		leaf 0 0 $top 0x756e6547 0x6c65746e 0x49656e69
		leaf 1 0 $signature 0x800 $features 0xbfebfbff
		leaf 7 0 $((${#arch[@]} > 0)) $extended 0 0
		leaf 0xa 0 $perfmon
		leaf 0x14 0 $pt0
		leaf 0x14 1 $pt1
		leaf 0x15 0 $crystal
		leaf 0x1a 0 $core
		if [[ -n ${arch-} ]]; then
			leaf 7 1 0x100 0 0 0
			leaf 0x23 0 0x33 0 0 0
			leaf 0x23 1 0xff 0xf 0 0
			leaf 0x23 4 0 ${arch%%,*} 0 0
			leaf 0x23 5 ${arch#*,}
		fi
		printf 'msr 0x1a0 %#x\nmsr 0x8b %#x\n' $misc $((microcode << 32))
		[[ -z $capabilities ]] || echo "msr 0x345 $capabilities"
	} >"$tmp/$name.txt"
	echo "$name --cpu $tmp/$name.txt"
}

leaf() {
	(($# == 6)) || return 0
	printf '   0x%08x 0x%02x: eax=0x%08x ebx=0x%08x ecx=0x%08x edx=0x%08x\n' "$@"
}

guest=features=0xfffafbff
{
	for name in icelake-guest future pentium4; do echo "$name --cpu $name"; done
	identity guest-baseline $guest capabilities=0x64c5
	identity guest-no-pmu $guest perfmon= extended=0
	identity guest-one-counter $guest perfmon="0x07300102 0 0 0" capabilities=0x24c0 extended=0
	identity guest-hybrid $guest signature=0x90672 capabilities=0x64c0 extended=0
	identity guest-skylake $guest signature=0x506e3 perfmon="0x07300402 0 0 0x603" extended=0
	identity guest-mixed-up $guest signature=0x506e3 capabilities=0x64c0 extended=0
	identity sample signature=0x206a2 microcode=0x80000001 perfmon="0x07300403 0 0 0x603" extended=0
	identity limited top=2
	identity no-pdcm features=0x7ffa7bff
	identity pebs-hidden misc=0x851089
	identity perfmon-off misc=0x850009 extended=0
	identity no-fixed perfmon="0x08300805 0 0 0" extended=0
	identity no-counters perfmon="0x08300005 0 0xf 0x8604" extended=0
	identity format-9 capabilities=0x79c5 extended=0
	identity no-registers signature=0x10676 perfmon="0x07280202 0 0 0x503" capabilities=0x42 extended=0
	identity fault-like signature=0x10676 perfmon="0x07280202 0 0 0x503" capabilities=0x82 extended=0
	identity empty-subleaf pt1="0 0 0 0" capabilities=0x79c5
	identity no-subleaf pt0="0 0xf 7 0" pt1= crystal= capabilities=0x79c5
	identity no-pt-leaf pt0= pt1= capabilities=0x79c5
	identity new-model signature=0xf06f1 capabilities=0x276c0 extended=0
	identity new-old-format signature=0xf06f1 capabilities=0x33c5 extended=0
	identity new-family signature=0x500f10 top=0x23 core="0x20000009 0 0 0" extended=0 \
		capabilities=0x2fc0 perfmon="0x08300806 0 0xf 0x8604" arch="0x60020338,0xff 3 0xf 1"
	identity diamond-rapids signature=0x400f10 top=0x23 extended=0 capabilities=0x2fc0 \
		perfmon="0x08300806 0 0xf 0x8604" arch="0x60020338,0xff 3 0xf 1"
	identity arch-bare signature=0x400f10 top=0x23 extended=0 capabilities=0x2fc0 \
		perfmon="0x08300806 0 0xf 0x8604" arch="0,0x2 0 0 0"
	identity arch-empty signature=0x400f10 top=0x23 extended=0 capabilities=0x2fc0 \
		perfmon="0x08300806 0 0xf 0x8604" arch="0,0 0 0 0"
} >"$tmp/plan"

declare -A hides=(
	[limited]='the counters, but .*perfmon version'
	[no-pdcm]='PEBS, but .*PDCM'
	[pebs-hidden]='PEBS, but .*PEBS unavailable'
	[perfmon-off]='PEBS, but .*performance monitoring'
	[no-fixed]='PT, but .*Intel PT'
	[no-counters]='the counters, but .*\(counters\) is 0'
	[format-9]='PEBS, but .*unknown PEBS format'
	[empty-subleaf]='PEBS, but .*unknown PEBS format'
	[no-subleaf]='PEBS, but .*unknown PEBS format'
	[no-pt-leaf]='PEBS, but .*unknown PEBS format'
)

full || sed -i 's/$/ skip=mix,pt.repeat/' "$tmp/plan"
sweep "$tmp/runs" <"$tmp/plan"
while read -r name _; do
	recall "$tmp/runs" "$name"
	if [[ -n ${hides[$name]-} ]]; then
		is "$name fails machine.units alone" "$status $(failures | xargs)" "1 machine.units"
		has "$name is told what it hides" "$out" "this model has ${hides[$name]}"
	else
		ok "$name neither fails nor crashes" test "$status" = 0 -o "$status" = 77
	fi
done <"$tmp/plan"

# passes NAME CHECK...
passes() {
	recall "$tmp/runs" "$1"
	for check in "${@:2}"; do has "$1 passes $check" "$out" "^ok [0-9]+ $check\$"; done
}

for name in icelake-guest future guest-{baseline,one-counter,hybrid,skylake} no-fixed \
	no-registers new-model new-family arch-bare; do
	passes "$name" pebs.record.counters pebs.buffer.threshold
done
passes diamond-rapids pebs.load.address pebs.store.latency
passes guest-mixed-up machine.units pebs.buffer.threshold
passes fault-like pebs.record.events pebs.regs.values
passes empty-subleaf 'pt\.flow\.[a-z_]+' 'pt\.output\.[a-z_]+'
passes no-subleaf 'pt\.flow\.[a-z_]+'
recall "$tmp/runs" sample
has "an early stepping skips PEBS, and says why" "$out" 'pebs.regs.values # SKIP unsafe'
finish
