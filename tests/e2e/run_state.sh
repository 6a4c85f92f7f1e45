#!/bin/bash
# The saved boot state: shared by concurrent runs, never stale, and never needed.
. tests/lib.sh

mkdir "$tmp/tree"
cp build/pmucheck{,.efi,-sim.so} "$tmp/tree"
PMUCHECK=$tmp/tree/pmucheck
export PMUCHECK_CACHE=$tmp/cache
quick='run=pt.ptwrite.*'

states() {
	find "$PMUCHECK_CACHE" -name '*.state' | wc -l
}

pids=()
for seed in 1 2 3 4; do
	"$PMUCHECK" run -v "$quick" seed=$seed >"$tmp/$seed.tap" 2>"$tmp/$seed.err" &
	pids+=($!)
done
for seed in 1 2 3 4; do
	wait "${pids[seed - 1]}"
	is "concurrent run $seed passes" $? 0
	has "with its own settings" "$tmp/$seed.tap" "^# settings: seed=$seed "
done
is "one of them booted OVMF" "$(cat "$tmp"/?.err | grep -c 'booting OVMF')" 1
is "all of them resumed" "$(cat "$tmp"/?.err | grep -c -- -incoming)" 4

pmu run -v "$quick" --cpu goldmontplus
is "another processor passes" "$status" 0
is "from the same state" "$(states) $(grep -c 'booting OVMF' "$err")" "1 0"

printf 'junk' | dd of="$(echo "$PMUCHECK_CACHE"/*.state)" conv=notrunc status=none
pmu run "$quick"
is "a damaged state is replaced in silence" "$status $(wc -l <"$err") $(states)" "0 1 1"

for i in {10..29}; do
	touch -d "2001-01-$i" "$PMUCHECK_CACHE/000000000000000000000000000000$i.state"
done
touch -d 2000-01-01 "$PMUCHECK_CACHE/notes.txt"
sed -i 's/# pmucheck format %d build/# pmucheck format %d BUILD/' "$tmp/tree/pmucheck.efi"
pmu run "$quick"
has "a rebuilt firmware is the one that runs" "$out" '^# pmucheck format 1 BUILD'
is "old states make room" "$(states)" 12
ok "other files stay" test -e "$PMUCHECK_CACHE/notes.txt"

cp "$out" "$tmp/warm.tap"
PMUCHECK_CACHE=$tmp/warm.tap/cache pmu run -v "$quick"
is "without a cache, the run boots cold" "$status $(grep -c -- -incoming "$err")" "0 0"
ok "to the same results" diff <(grep ok "$tmp/warm.tap") <(grep ok "$out")

# replay NAME ARGUMENT...: a hash of the log and of every raw buffer.
replay() {
	"$PMUCHECK" run --out "$tmp/$1" 'run=pt.timing.*,pebs.record.*' dump=all "${@:2}" >/dev/null 2>&1
	cat "$tmp/$1"/*.tap "$tmp/$1"/*/* | cksum
}
first=$(replay first --vary 7)
ok "a varied run keeps buffers" test "${first#* }" -gt 10000
is "its seed repeats it byte for byte" "$(replay again --vary 7)" "$first"
ok "another seed does not" test "$(replay other --vary 8)" != "$first"
full || finish
for round in {1..5}; do
	rm "$PMUCHECK_CACHE"/*.state
	is "nor does it depend on the state, $round" "$(replay "state$round" --vary 7)" "$first"
	is "a random defect repeats too, $round" "$(replay "a$round" --defect "random:$round")" \
		"$(replay "b$round" --defect "random:$round")"
done
finish
