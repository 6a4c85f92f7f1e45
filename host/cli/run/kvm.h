/* What to tell the user when `run --kvm` gets nowhere. */
#ifndef HOST_CLI_RUN_KVM_H
#define HOST_CLI_RUN_KVM_H

/* QEMU's words for a guest that KVM cannot go on with. */
#define KVM_GAVE_UP "KVM internal error"
#define KVM_NO_ENTRY "KVM: entry failed"

/* For what guest_failure() returned. NULL if that has nothing to do with KVM. */
const char *kvm_advice_on_failure(const char *failure);

/* For a guest that exercised nothing: the setting of the host's that is the likely cause. */
const char *kvm_advice_on_pmu(void);

#endif
