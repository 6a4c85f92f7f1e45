#!/bin/bash
# The examples for LAVA and labgrid, run by those programs against QEMU and the simulator.
. tests/lib.sh

ok "the labgrid example type-checks" mypy --strict --ignore-missing-imports --follow-imports skip \
	--no-site-packages --cache-dir /dev/null examples/labgrid
if ! full; then
	skip "LAVA and labgrid" "make test-full runs them"
	finish
fi

defect=pt-ptw-high-half-lost check=pt.ptwrite.payloads
"$PMUCHECK" image -o "$tmp/stick.img" exit=halt pause=0 "run=$check,pt.flow.near"

# Copies an example, with this tree's paths and other arguments for the simulator.
adapt() {
	sed "s|/srv/pmucheck.img|$tmp/stick.img|; s|/usr/local/lib/pmucheck|$PWD/build|
		s|cpu=alderlake-n|$2|" "examples/$1" >"$tmp/${1##*/}"
}

labgrid() {
	adapt labgrid/qemu.yaml "$1"
	capture env PATH="$PWD/build:$PATH" timeout 300 /usr/bin/python3 -B -m pytest \
		-p no:cacheprovider --lg-env "$tmp/qemu.yaml" examples/labgrid
}
labgrid cpu=alderlake-n
is "labgrid passes a healthy machine" "$status" 0
labgrid "cpu=alderlake-n,defect=$defect"
is "and fails a faulty one" "$status" 1
has "naming the check" "$out" "FAIL +$check"

ok "LAVA's schema accepts the job" \
	/usr/share/lava-common/lava-schema.py job --strict examples/lava/job.yaml
lava() {
	adapt lava/job.yaml ""
	adapt lava/qemu-device.yaml "$1"
	echo "dispatcher_ip: 127.0.0.1" >"$tmp/dispatcher.yaml"
	capture timeout 300 lava-run --job-id $$ --output-dir "$tmp/lava" --device "$tmp/qemu-device.yaml" \
		--dispatcher "$tmp/dispatcher.yaml" "$tmp/job.yaml"
	sed -nE 's/.*"case": "([^"]*)", "definition": "pmucheck".*"result": "([a-z]*)".*/\1 \2/p' \
		"$err" >"$tmp/cases"
}
if ((EUID == 0)); then
	lava cpu=alderlake-n
	is "the LAVA job completes" "$status" 0
	has "with a pass for the run" "$tmp/cases" '^pmucheck pass$'
	has "and for the check" "$tmp/cases" "^${check//./_} pass$"
	ok "the job's log can be verified" "$PMUCHECK" report \
		<(sed -n 's/.*"lvl": "target", "msg": "\(.*\)"}$/\1/p' "$err")
	lava "cpu=alderlake-n,defect=$defect"
	has "a defect fails the run" "$tmp/cases" '^pmucheck fail$'
	has "and the check" "$tmp/cases" "^${check//./_} fail$"
	lava cpu=skylake
	has "a skip is no pass" "$tmp/cases" "^${check//./_} skip$"
	lava cpu=core2
	has "and a run of nothing but skips fails" "$tmp/cases" '^pmucheck fail$'
else
	skip "the LAVA job" "lava-run needs root"
fi
finish
