#!/bin/bash
# make install and make dist, the man page, completion, --help and --version.
. tests/lib.sh

# What is built stays as it is: other tests are using it.
made() {
	capture env -u MAKEFLAGS make -s -o build/generated/version.h -o build/pmucheck \
		-o build/pmucheck.efi -o build/pmucheck.elf -o build/pmucheck-sim.so "$@"
}

export XDG_CACHE_HOME=$tmp/cache
made install DESTDIR="$tmp/stage" PREFIX='/my tools'
is "make install works" "$status" 0
mv "$tmp/stage/my tools" "$tmp/moved"
ln -s "$tmp/moved/bin/pmucheck" "$tmp/link"
capture env -C / "$tmp/link" run -v --cpu power9 'run=ppc.count.*'
is "an installed tree runs, moved and through a link" "$status" 0
lacks "without the source tree" "$err" "$PWD"
ok "and writes an image" env -C / "$tmp/link" image -o "$tmp/stick.img"

pmu --version
has "--version names the build" "$out" '^pmucheck [0-9]+\.[0-9]+\.[0-9]+\+.'
pmu --help
cp "$out" "$tmp/help"
sed 's/\\-/-/g' "$tmp/moved/share/man/man1/pmucheck.1" >"$tmp/man"
for command in run image report watch list 'decode pt' 'decode pebs'; do
	has "--help lists $command" "$tmp/help" "^  $command "
	# shellcheck disable=SC2086 # one word or two
	pmu $command --help
	has "$command has its own help" "$out" "^  pmucheck $command "
	is "the man page has its options" \
		"$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' "$out" |
			while read -r option; do grep -q -- "$option" "$tmp/man" || echo "$option"; done)" ""
done
pmu
is "no command is status 2" "$status" 2

# shellcheck source=host/cli/completion.bash
. "$tmp/moved/share/bash-completion/completions/pmucheck"
completes() {
	COMP_WORDS=("$PMUCHECK" "${@:2}") COMP_CWORD=$(($# - 1))
	_pmucheck "$PMUCHECK" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	is "'${*:2}' completes" "${COMPREPLY[*]}" "$1"
}
completes report rep
completes --defect run --def
completes --stats decode pt --st
completes 'power5+' run --cpu power5
completes 'power5+' run --cpu = power5
completes 'fail all none serial' image dump =
completes 'soak= soak.round=' run soa
completes junit report --format ju
completes '' report node

made uninstall PREFIX="$tmp/moved"
is "make uninstall leaves no file" "$(find "$tmp/moved" -type f)" ""

made dist TARBALL="$tmp/source.tar.gz"
tar -C "$tmp" -xf "$tmp/source.tar.gz"
source=$(echo "$tmp"/pmucheck-*)
is "the tarball has the source and its commit, and no build" \
	"$(cd "$source" && echo Makefile* .commit* build*)" "Makefile .commit build*"
if full; then
	ok "the tarball builds and installs" \
		env -u MAKEFLAGS make -s -j"$(nproc)" -C "$source" install PREFIX="$tmp/prefix"
	rm -rf "$source"
	is "as the same build" "$("$tmp/prefix/bin/pmucheck" --version)" "$("$PMUCHECK" --version)"
	ok "and runs with its source deleted" env -C / "$tmp/prefix/bin/pmucheck" run
	ok "with a state in the user's cache" compgen -G "$XDG_CACHE_HOME/pmucheck/*.state"
else
	skip "installing from the tarball" "make test-full does"
fi
finish
