# shellcheck shell=bash
# CPU files of Intel parts that are not built in. Source tests/lib.sh first.

# intel_part NAME SIGNATURE ECX PERFMON CAPABILITIES: writes $tmp/NAME.txt. ECX is that of leaf 1.
# shellcheck disable=SC2154
intel_part() {
	printf '%s\n' "CPU:" \
		"   0x00000000 0x00: eax=0x0000000a ebx=0x756e6547 ecx=0x6c65746e edx=0x49656e69" \
		"   0x00000001 0x00: eax=$2 ebx=0x00000800 ecx=$3 edx=0xbfebfbff" \
		"   0x0000000a 0x00: $4" \
		"msr 0x1a0 0x850089" "msr 0x345 $5" >"$tmp/$1.txt"
}
