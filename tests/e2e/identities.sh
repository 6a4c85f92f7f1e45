#!/bin/bash
# The whole suite passes on the CPUID and MSR values of real cores: a sample that $SEED chooses, or
# under FULL=1 all, also on four CPUs. Then, too, none fails with random leaves taken away.
. tests/lib.sh
. tests/support/sweep.sh

if [[ ! -d $DATA/cpus ]]; then
	skip "real identities pass" "no $DATA/cpus"
	finish
fi

cp "$DATA/cpus/tremont.txt" "$tmp/my cpu,defect=x.txt"
pmu run --cpu "$tmp/my cpu,defect=x.txt" run=pt.ptwrite.payloads
is "a CPU file's name stays text" "$status" 0
pmu run --cpu <(cat "$DATA/cpus/skip-amd-zen4.txt") run=pt,pebs
is "an AMD part, read from a pipe, has no PT or PEBS" "$status" 77

counts=(1)
full && counts+=(4)
mapfile -t files < <(compgen -G "$DATA/cpus*/*.txt" | shuffled)
full || files=("${files[@]:0:6}")
for file in "${files[@]}"; do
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
full || finish

for ((i = 0; i < ${RUNS:-100}; i++)); do
	file=${files[i % ${#files[@]}]} name=$(basename "$file" .txt)-$i
	awk -v seed=$((${SEED:-1} * 1000 + i)) 'BEGIN { srand(seed) }
		NR < 4 || /0x8000000/ || rand() > 0.15' "$file" >"$tmp/$name.txt"
	echo "$name --cpu $tmp/$name.txt"
done | tee "$tmp/plan" | sweep "$tmp/runs"
while read -r name _; do
	recall "$tmp/runs" "$name"
	ok "$name neither fails nor crashes" test "$status" = 0 -o "$status" = 77 -o "$(failures)" = machine.units
done <"$tmp/plan"
finish
