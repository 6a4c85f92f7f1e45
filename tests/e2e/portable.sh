#!/bin/bash
# lib/ on a host that is not x86: big-endian POWER, with and without vector instructions.
. tests/lib.sh

cc=("${PPC_CROSS:-powerpc64-linux-gnu-}gcc" -std=c11 -O2 -I. -Ibuild/generated
	-idirafter /usr/include/stb -Wall -Wextra -Wconversion -Wshadow -Werror)
mapfile -t sources < <(find lib -name '*.c' ! -name string.c)
ok "all of lib/ compiles for POWER" "${cc[@]}" -fsyntax-only "${sources[@]}"

program=(tests/e2e/pt_digest.c tests/support/pt_paths.c lib/decode/pt_*.c)
build/e2e/pt_digest >"$tmp/here"
has "the seeded traces have every common packet" "$tmp/here" '^([1-9][0-9]{3,} ){8}'

targets=(-mcpu=power8)
full && targets+=(-mno-altivec)
for target in "${targets[@]}"; do
	ok "the PT decoder links with $target" "${cc[@]}" "$target" -static -o "$tmp/ppc" "${program[@]}"
	capture qemu-ppc64 -cpu power8 "$tmp/ppc"
	is "there its fast paths agree with its slow one" "$status" 0
	ok "and with this host" cmp "$out" "$tmp/here"
done
finish
