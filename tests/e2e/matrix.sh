#!/bin/bash
# Every named defect on every built-in part: see tests/matrix/matrix.py.
. tests/lib.sh

if full || [[ -n ${DEFECTS-} ]]; then
	tests/matrix/matrix.py
	exit
fi
skip "every defect on every part" "make test-full does"
finish
