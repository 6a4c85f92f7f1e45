# shellcheck shell=dash
# Inside Linux: `pmucheck run --kvm` with KVM's PMU, and if asked, without it or KVM.

# attempt NAME ARGUMENT...
attempt() {
	local name="$1"
	shift
	/pmucheck/pmucheck run --kvm --timeout 3600 "$@" >report 2>messages
	echo "status $?" >>messages
	section "$name"
	cat report
	section "$name-messages"
	cat messages
}

load_kvm() {
	insmod /modules/kvm.ko* "$@"
	insmod /modules/kvm-amd.ko*
}

export PATH="$PATH:/usr/bin"
for module in /modules/irqbypass.ko* /modules/ccp.ko*; do
	[ ! -e "$module" ] || insmod "$module"
done
if [ -n "$(cat also-without)" ]; then
	attempt absent
	load_kvm enable_pmu=0
	attempt disabled
	rmmod kvm-amd kvm
fi
load_kvm
# shellcheck disable=SC2046 # one argument a word
attempt enabled $(cat arguments)
