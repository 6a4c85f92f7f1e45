# shellcheck shell=dash
# Runs in the guest: counts and samples ./stores through each of AMD's facilities.
echo 1000000 >/proc/sys/kernel/perf_event_max_sample_rate
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
echo 0 >/proc/sys/kernel/randomize_va_space

# record NAME ARGUMENT...
record() {
	section "$1"
	shift
	perf record -q -B -N --no-bpf-event -o /tmp/perf.data "$@" ./stores >/tmp/truth
}

section devices
ls /sys/bus/event_source/devices
for turns in 1000000 2000000; do
	section "count$turns"
	perf stat -x' ' -e instructions:u,branches:u ./spin $turns
done

record cpu -c 20011 -e instructions:u
perf script -i /tmp/perf.data -F ip,sym
record ibs_op -a -d -c 4112 -e ibs_op/cnt_ctl=1/
perf script -i /tmp/perf.data -F addr,ip,sym | awk '$NF ~ /^fill_/ && $1 != 0 { print $1, $NF }'
section truth
cat /tmp/truth
record ibs_fetch -a -c 2064 -e ibs_fetch/rand_en=1/
perf script -i /tmp/perf.data -F ip,sym
record branches -b -c 1009 -e rc4:u
perf script -i /tmp/perf.data -F brstacksym | tr ' ' '\n' | awk -F/ '/fill_/ { print $1, $2 }' | sort | uniq -c
