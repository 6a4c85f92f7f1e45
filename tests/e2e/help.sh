#!/bin/bash
# Each command's --help, the man page and the completion agree with the program.
. tests/lib.sh
. host/cli/completion.bash

words() {
	paste -sd ' '
}

completions() {
	COMP_WORDS=("$PMUCHECK" "$@") COMP_CWORD=$#
	_pmucheck "$PMUCHECK" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	printf '%s\n' "${COMPREPLY[@]}" | sort -u | words
}

# The man page's text from one heading to the next.
section() {
	sed 's/\\-/-/g' docs/pmucheck.1 | awk -v heading="$1" '/^\.S[SH] / { on = substr($0, 5) == heading } on'
}

mapfile -t commands < <("$PMUCHECK" --help | sed -nE 's/^  (decode [a-z]+|[a-z]+) .*/\1/p')
is "the man page has exactly the commands" "$(sed -n 's/^\.SS //p' docs/pmucheck.1 | sort | words)" \
	"$(printf '%s\n' "${commands[@]}" | sort | words)"
is "so has the completion" "$(completions '')" \
	"$(printf '%s\n' --help --version "${commands[@]%% *}" | sort -u | words)"

for command in "${commands[@]}"; do
	read -ra args <<<"$command"
	pmu "${args[@]}" --help
	has "$command has its own help" "$out" "^  pmucheck $command "
	options=$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' "$out" | sort -u | words)
	is "its options are completed" "$(completions "${args[@]}" --)" "$options"
	is "and are those in the man page" \
		"$({ echo --help && section "$command" | grep -oP '\\fB\K--[a-z-]+'; } | sort -u | words)" "$options"
done

keys=$(sed -nE 's/^\t\[KEY_[A-Z_]+\] = "([a-z.]+)",$/\1/p' lib/settings.c | sort -u)
is "every setting is completed" "$(completions run '' | tr -d = | xargs -n 1 | sort | words)" "$(words <<<"$keys")"
is "and in the man page" \
	"$(section SETTINGS | sed -nE 's/^\.BR? //p' | tr -d '",' | xargs -n 1 | sort | words)" "$(words <<<"$keys")"

# Output that cannot be written is never a success, and hides no failure.
pass=tests/fixtures/format1-pass.tap fail=tests/fixtures/format1-fail.tap
while read -ra args; do
	"$PMUCHECK" "${args[@]:1}" >/dev/full 2>"$err" </dev/null
	is "${args[*]:1} on a full disk" "$? $(grep -c 'No space left' "$err")" "${args[0]} 1"
done <<END
3 --help
3 report --help
3 list checks
3 report -f html $pass
1 report $fail
3 watch $pass
3 diff $pass $pass
1 diff -f json $pass $fail
3 explain $pass
3 bundle $pass -o -
END
finish
