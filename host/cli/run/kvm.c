#include "host/cli/run/kvm.h"

#include <glib.h>
#include <string.h>

#define ENABLE_PMU "/sys/module/kvm/parameters/enable_pmu"
#define HOST_PMUS "/sys/bus/event_source/devices/"

const char *kvm_advice_on_failure(const char *failure)
{
	if (strstr(failure, KVM_GAVE_UP))
		return "this host's KVM could not run the guest; see the host's dmesg";
	if (strstr(failure, "invalid accelerator kvm"))
		return "--kvm needs an x86 host, and a QEMU that was built with KVM";
	if (!strstr(failure, "KVM kernel module"))
		return NULL;
	if (strstr(failure, "Permission denied"))
		return "--kvm may not open /dev/kvm: join the group kvm, and log in again";
	return "--kvm needs /dev/kvm: turn on VT-x or SVM in the BIOS, and load kvm_intel or "
	       "kvm_amd; in a VM turn on nested virtualization, and in a container pass the device in";
}

const char *kvm_advice_on_pmu(void)
{
	g_autofree char *enabled = NULL;

	if (g_file_test(HOST_PMUS "cpu_atom", G_FILE_TEST_EXISTS))
		return "this host's processor is a hybrid, on which KVM turns off " ENABLE_PMU
		       "; disable one core type in the BIOS";
	if (!g_file_test(HOST_PMUS "cpu", G_FILE_TEST_EXISTS))
		return "this host has no PMU itself, so KVM has none to offer, whatever " ENABLE_PMU
		       " says; if the host is a VM, turn on its virtual PMU";
	if (g_file_get_contents(ENABLE_PMU, &enabled, NULL, NULL) && *enabled == 'N')
		return "KVM gives its guests no PMU, since " ENABLE_PMU
		       " is N; load the module kvm with enable_pmu=1";
	return "each skip names what the guest lacks. On the host, counters need " ENABLE_PMU
	       " and PT needs pt_mode=1 of kvm_intel; see docs/hypervisors.md";
}
