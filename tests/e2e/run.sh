#!/bin/bash
# `pmucheck run` and `list`: options, exit statuses, and every way in which QEMU can let us down.
. tests/lib.sh
. tests/support/small-disk.sh

# refused STATUS REGEX ARGUMENT...: exactly one line on standard error, which matches.
refused() {
	pmu run "${@:3}"
	is "run ${*:3}: status $1, one line: $2" \
		"$status $(wc -l <"$err") $(grep -cE -- "$2" "$err")" "$1 1 1"
}

for kind in checks cpus defects; do
	pmu list $kind
	is "list $kind works" "$status" 0
	is "list $kind has no name twice" "$(cut -d ' ' -f 1 "$out" | sort | uniq -d)" ""
done
x86_defect=pt-ptw-high-half-lost check=pt.ptwrite.payloads
has "a defect is listed with its check" "$out" "^$x86_defect +pt\.ptwrite\."

echo 'not a dump' >"$tmp/cpu.txt"
printf 'run=pt.*\nsed=3\n' >"$tmp/bad.cfg"
refused 2 "unknown key 'rnu'" rnu=pt
refused 2 "matches no check" 'run=pt.nothing*'
refused 2 "not KEY=VALUE" skylake
refused 2 "Unknown option" --cpus skylake
refused 2 "list cpus" --cpu skylark
refused 2 "cpu.txt" --cpu "$tmp/cpu.txt"
refused 2 "bad.cfg line 2" --config "$tmp/bad.cfg"
refused 2 "cannot read" --config "$tmp/absent.cfg"
refused 2 "larger than 64 KiB" --config /dev/zero
refused 2 "list defects" --defect nothing
refused 2 "another architecture" --cpu power9 --defect "$x86_defect"
refused 2 "no CPU 2" --smp 2 --defect "$x86_defect@2"
refused 2 "hybrid" --cpu skylake --cpu power9
refused 2 "need --smp 2" --cpu skylake --cpu tremont --smp 1
refused 2 "does not go with" --cpu skylake --arch ppc
refused 2 "need the simulator" --no-sim --vary 1
refused 2 "need the simulator, not --kvm" --kvm --defect "$x86_defect"
refused 2 "leave out --cpu" --kvm --cpu skylake
refused 2 "needs --vary" --harsh
refused 2 "is a setting" --out require=pt.flow
refused 2 "from 1 to 255" --smp 0
refused 2 "cannot make" --out "$tmp/cpu.txt/logs"
refused 2 "invalid option" -- -nonsense
refused 2 "no CPU 5" --cpu power9 cpus=5
PMUCHECK_OVMF=$tmp/absent refused 2 "OVMF"

# Stand-ins for QEMU. $1 is its version, and $2 what it does when started.
mock() {
	mkdir -p "$tmp/bin"
	cat >"$tmp/bin/qemu-system-x86_64" <<-END
		#!/bin/bash
		[[ \$1 == --version ]] && echo "QEMU emulator version $1" && exit
		echo \$\$ >"$tmp/pid"
		$2
	END
	chmod +x "$tmp/bin/qemu-system-x86_64"
}
# shellcheck disable=SC2317 # called through ok
gone() {
	for _ in {1..100}; do
		grep -qs '^State:.[^Z]' "/proc/$(<"$tmp/pid")/status" || return 0
		sleep 0.05
	done
	return 1
}
half="sed '/^# start/q' tests/fixtures/format1-pass.tap"
mocked=$tmp/bin:$PATH

capture env PATH="$tmp/nothing" "$PMUCHECK" run
is "a missing QEMU is status 2" "$status" 2
has "and names its package" "$err" 'install the package qemu-system-x86$'
mock 8.2.2 'cat tests/fixtures/format1-pass.tap'
PATH=$mocked refused 2 "supports QEMU 7.2 and 10.0, not 8.2.2"
PATH=$mocked pmu run --no-sim
is "--no-sim takes any version" "$status" 0
mock 7.2.0 "$half"
PATH=$mocked refused 3 "reset or powered off during p" --cold
cp "$out" "$tmp/cut.tap"
has "TAP parsers are told" "$tmp/cut.tap" '^Bail out! '
pmu report "$tmp/cut.tap"
is "and report agrees" "$status" 3
mock 7.2.0 "$half; ulimit -c 0; kill -ABRT \$\$"
PATH=$mocked refused 3 "during p.*QEMU died \(Aborted\)" --cold
mock 7.2.0 "sed 's/^not //' tests/fixtures/format1-fail.tap"
PATH=$mocked refused 1 "checksum" --cold
mock 7.2.0 "sed 's/^# cpus: /# cpu: /' tests/fixtures/format1-pass.tap"
PATH=$mocked refused 3 "checksum" --cold
ok "damage gets no new checksum" test "$("$PMUCHECK" report - <"$out" >/dev/null; echo $?)" = 3
mock 7.2.0 "$half; trap '' TERM; exec sleep 60"
PATH=$mocked refused 3 "hung during p.*1 s" --cold --timeout 1
ok "a QEMU that ignores SIGTERM is ended" gone

# linux-kvm.sh has the real thing.
mock 8.2.2 "echo \"\$*\" >$tmp/arguments; cat tests/fixtures/format1-pass.tap"
PATH=$mocked pmu run --kvm
is "--kvm passes the guest's verdict on" "$status" 0
ok "and adds no line on simulation" cmp "$out" tests/fixtures/format1-pass.tap
has "it asks for the host's processor and PMU" "$tmp/arguments" '-cpu host,pmu=on.* -accel kvm'
lacks "with no simulator or instruction counter" "$tmp/arguments" '-plugin|-icount'
mock 8.2.2 'echo "Could not access KVM kernel module: No such file or directory" >&2; exit 1'
PATH=$mocked refused 2 "needs /dev/kvm" --kvm
mock 8.2.2 'echo "Could not access KVM kernel module: Permission denied" >&2; exit 1'
PATH=$mocked refused 2 "group kvm" --kvm
mock 8.2.2 'echo "KVM internal error. Suberror: 1" >&2; exec sleep 60'
PATH=$mocked pmu run --kvm --timeout 30
is "a KVM that gives up is not waited for" "$status $(grep -c 'could not run' "$err")" "2 1"
mock 8.2.2 'cat tests/fixtures/format1-skip.tap'
PATH=$mocked pmu run --kvm
is "a guest without a PMU names the host's setting" "$status $(grep -c enable_pmu "$err")" "77 1"

mock "$(qemu-system-x86_64 --version | awk '{ print $4; exit }')" \
	"exec $(command -v qemu-system-x86_64) \"\$@\""
rm "$tmp/pid"
PATH=$mocked "$PMUCHECK" run --no-sim -- -S >/dev/null 2>&1 &
for _ in {1..200}; do [[ -s $tmp/pid ]] || sleep 0.05; done
{ kill -KILL $! && wait $!; } 2>/dev/null
ok "QEMU does not outlive a killed run" gone

pmu run --no-sim --smp 3 -- -m 52
is "too little memory is an error of the set-up" "$status" 2
has "which says so" "$err" memory

pmu run --no-sim 'require=pt.*'
is "plain QEMU fails a requirement" "$status" 1
has "and the report says what it ran on" "$out" '^# simulated: plain QEMU'

pmu run --cpu POWER9 'run=ppc.count.*' 'label=a, "b" -drive x=y'
is "POWER passes" "$status" 0
has "a label stays text" "$out" "^# label: a, 'b' -drive x=y$"

printf '\xef\xbb\xbfRUN = %s\r\nseed=7\r\nserial=com2\r\nexit=halt\r\n' "$check" >"$tmp/lab.cfg"
pmu run --config "$tmp/lab.cfg" seed=8 --cpu skylake --cpu goldmontplus --vary 0x10
is "a lab's settings work on a hybrid" "$status" 0
has "arguments override the file" "$out" '^# settings: seed=8 '
has "there is a CPU of each type" "$out" '^# cpus: 2 of 2'
has "the report says that it is simulated" "$out" '^# simulated: .*cpu=skylake cpu=goldmontplus vary=16'
cp "$out" "$tmp/pass.tap"
ok "prove accepts what run prints" prove --exec cat "$tmp/pass.tap"
ok "so does report" "$PMUCHECK" report "$tmp/pass.tap"

for number in 1 2; do
	pmu run --defect "$x86_defect" "run=$check" --out "$tmp/a, b"
	is "a defect is status 1" "$status" 1
	ok "--out keeps log $number" cmp "$out" "$tmp/a, b/run000$number.tap"
	ok "and the buffer that it names" \
		test -s "$tmp/a, b/$(sed -n 's/^#   dump: //p' "$out" | head -n 1)"
done
has "the summary names the check" "$err" "^pmucheck: FAIL .*: $check"

if in_small_disk true; then
	capture in_small_disk "$PMUCHECK" run 'run=pt.*' dump=all --out "$small_disk"
	is "a pass whose buffers are lost to a full disk is status 3" "$status" 3
	has "and says so" "$err" 'raw buffers are not kept.*No space left'
	lacks "no buffer is left empty" "$tmp/left" '^0 '
	filled=1 capture in_small_disk "$PMUCHECK" run --defect "$x86_defect" "run=$check" --out "$small_disk"
	is "a failure stays status 1" "$status" 1
	has "the lost log is named" "$err" 'the log is not kept.*No space left'
	lacks "and no part of it is left to blame a check" "$tmp/left" 'tap$'
else
	skip "a full disk" "no tmpfs can be mounted"
fi
finish
