# shellcheck shell=dash
# Runs in the guest: counts ./calls, and records its branches in three ways.
echo 1000000 >/proc/sys/kernel/perf_event_max_sample_rate
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

record() {
	perf record -q -B -N --no-bpf-event -o /tmp/perf.data "$@" ./calls
}

section stat
perf stat -x ' ' -e instructions:u,branches:u,branch-misses:u,cycles:u ./calls
section topdown
perf stat -x ' ' -e '{slots:u,topdown-retiring:u,topdown-bad-spec:u,topdown-fe-bound:u,topdown-be-bound:u}' ./calls
section branches
record -b -e instructions:u -c 1009
perf script -i /tmp/perf.data -F brstack
section stacks
record --call-graph lbr -e instructions:u -c 1009
perf script -i /tmp/perf.data -F ip,sym | awk 'NF { printf "%s ", $2 } !NF { print "" }'
section bts
record --per-thread -m ,512 -e intel_bts//u
perf script -i /tmp/perf.data --itrace=b -F ip,addr | awk '{ seen[$1 " " $3]++ } END { for (b in seen) print b, seen[b] }'
