#!/bin/bash
# The generated page is current, the example of a check compiles, and links lead somewhere.
. tests/lib.sh

mk/checks-page >"$tmp/checks.md"
ok "docs/checks.md is what the runs give (make docs rewrites it)" diff docs/checks.md "$tmp/checks.md"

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
