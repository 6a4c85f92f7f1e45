#!/bin/bash
# `pmucheck run --kvm` inside Linux, whose kvm_amd runs on QEMU's SVM and the simulator's counters.
# So the checks meet a virtual PMU that others wrote against silicon.
#
# To look into one case: CASES=backports:zen4 KVM_ARGUMENTS=run=count.width, and see
# build/linux/kvm-backports-zen4.log.
. tests/lib.sh
. tests/linux/guest.sh
. tests/support/backports.sh

if ! full; then
	skip "the checks under Linux's KVM" "only in make test-full"
	finish
fi

# fetch_kernel SUITE: unpacks its kernel and KVM's modules into $LINUX/kvm-SUITE.
# shellcheck disable=SC2317 # called through ok
fetch_kernel() {
	local from=env package folder=$tmp/kvm-$1
	[[ $1 == stable ]] || from=backports
	package=$($from apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2; exit }')
	mkdir -p "$folder/modules" && (cd "$folder" && $from apt-get -q download "$package") || return
	dpkg-deb -x "$folder"/*.deb "$folder/all" || return
	mv "$folder"/all/boot/vmlinuz-* "$folder/vmlinuz"
	find "$folder/all" -regex '.*/\(irqbypass\|ccp\|kvm\|kvm-amd\)\.ko[.a-z]*' -exec mv -t "$folder/modules" {} +
	rm -r "$folder/all" "$folder"/*.deb
	mv "$folder" "$LINUX"
}

# What `pmucheck run` needs, and the script that calls it.
pack_host() {
	local root=$tmp/host programs
	mapfile -t programs < <(type -P qemu-system-x86_64 mformat mmd mcopy)
	mkdir -p "$root"/{bin,dev,proc,sys,tmp,job,pmucheck,usr/bin}
	cp "$(command -v busybox)" "$root/bin"
	cp "${programs[@]}" "$root/usr/bin"
	cp build/pmucheck{,.efi} "$root/pmucheck"
	cp tests/linux/init "$root"
	cp tests/linux/kvm.sh "$root/job/script"
	{
		ldd "${programs[@]}" build/pmucheck | grep -oP '\s\K/\S+'
		ls /usr/share/ovmf/OVMF.fd /usr/share/qemu/{kvmvapic,linuxboot_dma}.bin
		ls /usr/lib/*/gconv/{IBM850.so,gconv-modules,gconv-modules.d/*} # for mtools
	} | sort -u | xargs cp -L --parents -t "$root"
	linux_pack "$root" >"$tmp/host.cpio"
}

# boot_host SUITE PART [FLAG]: FLAG is a file for tests/linux/kvm.sh.
# On a slower clock, OVMF's timer interrupts overlap, and QEMU's SVM aborts at a write to CR8.
boot_host() {
	rm -rf "$tmp/case"
	mkdir -p "$tmp/case/job"
	echo "${KVM_ARGUMENTS-}" >"$tmp/case/job/arguments"
	touch "$tmp/case/job/${3-arguments}"
	cat "$tmp/host.cpio" <(linux_pack "$LINUX/kvm-$1") <(linux_pack "$tmp/case") >"$tmp/initramfs"
	capture timeout --foreground 1800 qemu-system-x86_64 -nodefaults -no-user-config -no-reboot \
		-nic none -display none -serial stdio -M q35 -m 1024 -cpu max,-vgif \
		-icount shift=2,sleep=off -rtc base=2000-01-01,clock=vm -seed 1 \
		-kernel "$LINUX/kvm-$1/vmlinuz" -initrd "$tmp/initramfs" \
		-append "console=ttyS0 quiet panic=-1 mitigations=off nowatchdog cryptomgr.notests" \
		-plugin "build/pmucheck-sim.so,shared-tsc=on,cpu=$2"
	sed -i 's/\r$//' "$out"
	cp "$out" "$LINUX/kvm-$1-$2.log"
}

# ended NAME: the status and messages of that attempt, on one line.
ended() {
	linux_section "$1-messages" | tac | paste -sd ' '
}

mkdir -p "$LINUX"
pack_host
flags=(also-without)
[[ -z ${CASES-} ]] || flags=()
for case in ${CASES:-stable:zen2 backports:zen4}; do
	suite=${case%:*}
	[[ -d $LINUX/kvm-$suite ]] || ok "the kernel of $suite is fetched" fetch_kernel "$suite" || continue
	boot_host "$suite" "${case#*:}" "${flags[@]}"
	has "$case: Linux boots and powers off" "$out" '^==== end'
	if ((${#flags[@]})); then
		has "without KVM, run says what is missing" <(ended absent) 'status 2 .*needs /dev/kvm'
		has "without its PMU, run names the setting" <(ended disabled) 'status 77 .*enable_pmu=1'
		flags=()
	fi
	linux_section enabled >"$tmp/report"
	has "$case: the guest runs under KVM" "$tmp/report" '^# hypervisor: KVMKVMKVM'
	lacks "$case: and is not called simulated" "$tmp/report" '^# simulated'
	has "$case: the report is whole" "$tmp/report" '^# pmucheck: '
done
finish
