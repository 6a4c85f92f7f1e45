#!/bin/bash
# Each simulated defect is caught by the check that its recipe names, and each check catches one.
# All of them, or those that match $DEFECTS. No failure is told in C source.
. tests/lib.sh
. tests/support/sweep.sh

"$PMUCHECK" list defects | awk '{ print $1, $2 }' >"$tmp/defects"
"$PMUCHECK" list checks | awk '{ print $1 }' | sort -u >"$tmp/checks"
cut -d' ' -f2 "$tmp/defects" | sort -u >"$tmp/catchers"

ok "there are at least 150 defects" test "$(wc -l <"$tmp/defects")" -ge 150
is "no two share a name" "$(cut -d' ' -f1 "$tmp/defects" | sort | uniq -d)" ""
is "every recipe is for a defect" \
	"$(awk -F'"' '/^RECIPE/ { print $2 }' host/cli/recipes/*.def |
		grep -vxFf <(cut -d' ' -f1 "$tmp/defects") | xargs)" ""
is "every defect names a check" "$(comm -13 "$tmp/checks" "$tmp/catchers" | xargs)" ""
is "every check is named by a defect" "$(comm -23 "$tmp/checks" "$tmp/catchers" | xargs)" ""

grep -E -- "${DEFECTS-}" "$tmp/defects" >"$tmp/chosen"

# A defect brings the processor, CPU count and settings that it needs. Under FULL=1 that is all;
# otherwise only its own check runs.
awk -v full="${FULL-}" '{ print $1, "--defect", $1 (full ? "" : " run=" $2) }' "$tmp/chosen" |
	sweep "$tmp/runs"
while read -r defect check; do
	recall "$tmp/runs" "$defect"
	ok "$check catches $defect" failed "$check" ||
		note "status $status; failed: $(failures | xargs)"
done <"$tmp/chosen"

# Members, calls, casts, C's operators and constants, and names in snake case. What names a
# register in capitals, a setting or a term of perf's is no source.
source='[a-z]->[a-z]|[a-z]_[a-z_]+\(|\(u[0-9]+\)|ULL|&&|\|\|| [!=]= |<<|[a-z]\[[a-z]\]|^ *[a-z]+(_[a-z]+)+$'
out=/dev/null err=/dev/null
ok "no message shows C source" test -z "$(sed -nE 's/^#   (what|also): (.*: )?//p' "$tmp"/runs/*.out |
	sort -u | grep -E -- "$source" | tee "$tmp/source")" || note <"$tmp/source"
finish
