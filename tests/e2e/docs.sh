#!/bin/bash
# The generated page is current, the example of a check compiles, and links lead somewhere.
. tests/lib.sh

is "docs/checks.md lists every check (make docs rewrites it)" \
	"$(awk -F'`' '/^[|] `/ { print $2 }' docs/checks.md | xargs)" \
	"$("$PMUCHECK" list checks | awk '{ print $1 }' | xargs)"
has "and counts the defects" docs/checks.md " $("$PMUCHECK" list defects | wc -l) named defects"
if full; then
	mk/checks-page >"$tmp/checks.md"
	ok "its verdicts are what the runs give" diff docs/checks.md "$tmp/checks.md"
else
	skip "the verdicts in docs/checks.md" "make test-full compares them"
fi

# shellcheck disable=SC2016 # Markdown's fences
sed -n '/^```c$/,/^```$/{//!p}' docs/adding-a-check.md >"$tmp/example.c"
has "adding-a-check.md has an example" "$tmp/example.c" '^CHECK\('
ok "which compiles" env -u MAKEFLAGS make compile-check FILE="$tmp/example.c"

for page in *.md docs/*.md; do
	grep -oP '\]\(\K(?!https?:|#)[^)#]+' "$page" | while read -r target; do
		[[ -e $(dirname "$page")/$target ]] || echo "$page: $target"
	done
done >"$tmp/broken"
is "every link has a target" "$(<"$tmp/broken")" ""
finish
