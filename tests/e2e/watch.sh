#!/bin/bash
# `pmucheck watch` on a pseudo-terminal.
. tests/lib.sh

pass=tests/fixtures/format1-pass.tap
fail=tests/fixtures/format1-fail.tap

# board FILE OPTION...: sends the file to a watcher and keeps the line open. $QUEUED is a file that
# waits in the port beforehand, and $SIGNAL is sent to the watcher once it has shown a check.
board() {
	python3 - "$PMUCHECK" "$@" >"$out" 2>"$err" <<'END'
import os, pty, select, signal, subprocess, sys, termios, time, tty

program, capture, *options = sys.argv[1:]
board, port = pty.openpty()
if "QUEUED" in os.environ:
    tty.setraw(port)
    os.write(board, open(os.environ["QUEUED"], "rb").read())
before, stop = termios.tcgetattr(port), os.environ.get("SIGNAL")
watch = subprocess.Popen([program, "watch", *options, os.ttyname(port)],
                         stderr=subprocess.PIPE if stop else None)
while termios.tcgetattr(port) == before and watch.poll() is None:
    time.sleep(0.01)
with open(capture, "rb") as file:
    while piece := file.read(100):
        os.write(board, piece.replace(b"\n", b"\r\n"))
if stop:
    next(line for line in watch.stderr if line.startswith(b"# start"))
    watch.send_signal(signal.Signals[stop])
status = watch.wait(60)
assert not select.select([board], [], [], 0)[0], "the watcher wrote to the board"
sys.exit(100 + status)
END
	status=$(($? - 100))
}

board $pass --log "$tmp/console.log" --baud 9600
is "a pass is status 0, with the line still open" "$status" 0
has "results are shown as they come" "$err" '^ok 1 '
ok "--log keeps a capture that report reads" "$PMUCHECK" report "$tmp/console.log"

board $fail --format tap
is "a failure is status 1" "$status" 1
ok "--format gives the report" cmp "$out" $fail

sed '/^# start/q' $pass >"$tmp/hung"
board "$tmp/hung" --timeout 1
is "a hang is status 3 at the deadline" "$status" 3
has "and names the check" "$out" '^INCOMPLETE: .*during p'

QUEUED=$pass board $fail
has "a PASS that waited in the port is not taken" "$out" '^FAIL: [^;]*$'

for signal in SIGINT SIGTERM; do
	SIGNAL=$signal board "$tmp/hung" --format junit
	is "$signal is status 3, with the results so far" "$status $(grep -c '</testsuites>' "$out")" "3 1"
done

board $pass --log /dev/full
is "a log that cannot be written is no pass" "$status $(grep -c 'No space left' "$err")" "3 1"
board $fail --log /dev/full
is "and hides no failure" "$status" 1

for filter in 'fold -w 80' 'fold -w 20' 'sed s/^/#\x20/' 'sed s/crc32=./crc32=/'; do
	$filter $pass >"$tmp/reshaped"
	board "$tmp/reshaped"
	is "the end is seen through $filter" "$status" "$([[ $filter == *crc* ]] && echo 3 || echo 0)"
done

cat "$tmp/hung" $fail >"$tmp/reset"
board "$tmp/reset"
has "after a reset, the next boot is awaited" "$out" '^FAIL: .*boot 2 of 2'

cat $pass "$tmp/hung" | "$PMUCHECK" watch - >"$out" 2>"$err"
is "what follows the verdict is not judged" "${PIPESTATUS[1]}" 0
pmu watch "$tmp/hung"
is "the end of the input is status 3" "$status" 3
pmu watch "$tmp/absent"
is "a missing device is status 2" "$status" 2
pmu watch --baud 115201 $pass
is "so is an odd speed" "$status" 2
finish
