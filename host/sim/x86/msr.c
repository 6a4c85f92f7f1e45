/* The core's own MSRs (SDM vol. 4). One that nobody has raises #GP, as on silicon. */
#include "host/sim/x86/thread.h"

#define MSR_TSC 0x10
#define MSR_PLATFORM_ID 0x17
#define MSR_SMI_COUNT 0x34
#define MSR_CORE_THREAD_COUNT 0x35
#define MSR_FEATURE_CONTROL 0x3a
#define MSR_BIOS_SIGN_ID 0x8b
#define MSR_PLATFORM_INFO 0xce
#define MSR_UMWAIT_CONTROL 0xe1
#define MSR_MPERF 0xe7
#define MSR_APERF 0xe8
#define MSR_PERF_STATUS 0x198
#define MSR_MISC_ENABLE 0x1a0
#define MSR_XSS 0xda0
#define MSR_HOST_SAVE_AREA 0xc0010117

#define MISC_READ_ONLY (SIM_BIT(7) | SIM_BIT(11) | SIM_BIT(12))
#define PLATFORM_CPUID_FAULTING SIM_BIT(31)
#define UMWAIT_WRITABLE UINT64_C(0xfffffffd)

/* They keep what is written and do nothing: C-state and P-state controls, and feature switches. */
static const uint32_t inert[] = { 0xe2, 0x140, 0x199, 0x1a4, 0x1aa, 0x1ad, 0x1fc };

bool x86_emulator_has_msr(const struct x86_identity *id, uint32_t msr)
{
	static const struct {
		uint32_t first, last;
	} ranges[] = {
		{ 0xfe, 0xfe },		    /* MTRR capabilities */
		{ 0x174, 0x176 },	    /* SYSENTER */
		{ 0x179, 0x17b },	    /* machine check */
		{ 0x200, 0x20f },	    /* variable MTRRs */
		{ 0x250, 0x277 },	    /* fixed MTRRs, PAT */
		{ 0x2ff, 0x2ff },	    /* default memory type */
		{ 0x400, 0x47f },	    /* machine-check banks */
		{ 0xc0000080, 0xc0000084 }, /* EFER, SYSCALL */
		{ 0xc0000100, 0xc0000103 }, /* segment bases, TSC_AUX */
	};

	for (size_t i = 0; i < SIM_COUNT(ranges); i++)
		if (msr >= ranges[i].first && msr <= ranges[i].last)
			return true;
	return msr == MSR_HOST_SAVE_AREA && x86_is_amd(id);
}

static bool since_nehalem(const struct x86_identity *id)
{
	return id->intel && !x86_has(id, TRAIT_FRONT_SIDE_BUS);
}

bool x86_counts_smis(const struct x86_identity *id)
{
	return since_nehalem(id);
}

static uint64_t *inert_register(struct x86_thread *t, uint32_t msr)
{
	G_STATIC_ASSERT(SIM_COUNT(inert) <= SIM_COUNT(t->scratch));

	for (size_t i = 0; t->cpu.id->intel && i < SIM_COUNT(inert); i++)
		if (inert[i] == msr)
			return &t->scratch[i];
	return NULL;
}

static uint64_t frequency_count(const struct x86_cpu *cpu, uint32_t msr)
{
	return msr == MSR_APERF ? x86_cycles(cpu) : x86_reference_cycles(cpu);
}

static bool read_own(struct x86_thread *t, uint32_t msr, uint64_t *value)
{
	const struct x86_identity *id = t->cpu.id;

	*value = 0;
	switch (msr) {
	case MSR_TSC:
		*value = t->cpu.tsc;
		return true;
	case MSR_SMI_COUNT:
		*value = (uint32_t)t->smi_count;
		return since_nehalem(id);
	case MSR_CORE_THREAD_COUNT:
		*value = x86_package.count / x86_package.threads_per_core << 16 | x86_package.count;
		return since_nehalem(id);
	case MSR_FEATURE_CONTROL:
		*value = 1; /* locked */
		return id->intel;
	case MSR_BIOS_SIGN_ID:
		*value = (uint64_t)id->microcode << (id->intel ? 32 : 0);
		return true;
	case MSR_PLATFORM_INFO:
		x86_given_msr(id, msr, value);
		*value = (*value & ~(PLATFORM_CPUID_FAULTING | 0xff00)) | id->bus_ratio << 8;
		return since_nehalem(id);
	case MSR_UMWAIT_CONTROL:
		*value = t->umwait_control;
		return t->has.waitpkg;
	case MSR_MPERF:
	case MSR_APERF:
		*value = frequency_count(&t->cpu, msr) - t->frequency_base[msr - MSR_MPERF];
		return t->has.aperf;
	case MSR_PERF_STATUS:
		*value = t->cpu.core_ratio << 8;
		return id->intel;
	case MSR_MISC_ENABLE:
		*value = t->cpu.misc_enable;
		return id->intel;
	case MSR_XSS:
		*value = t->xss;
		return t->has.xsaves;
	default:
		return x86_given_msr(id, msr, value) || (msr == MSR_PLATFORM_ID && id->intel);
	}
}

static bool write_own(struct x86_thread *t, uint32_t msr, uint64_t value)
{
	struct x86_cpu *cpu = &t->cpu;

	switch (msr) {
	case MSR_TSC:
		t->tsc_offset += value - cpu->tsc;
		cpu->stopped_tsc += value - cpu->tsc;
		cpu->tsc = value;
		return true;
	case MSR_BIOS_SIGN_ID:
		return true;
	case MSR_UMWAIT_CONTROL:
		if (!t->has.waitpkg || value & ~UMWAIT_WRITABLE)
			return false;
		t->umwait_control = value;
		return true;
	case MSR_MPERF:
	case MSR_APERF:
		t->frequency_base[msr - MSR_MPERF] = frequency_count(cpu, msr) - value;
		return t->has.aperf;
	case MSR_MISC_ENABLE:
		cpu->misc_enable = (cpu->misc_enable & MISC_READ_ONLY) | (value & ~MISC_READ_ONLY);
		return cpu->id->intel;
	case MSR_XSS:
		if (!t->has.xsaves || value & ~t->has.supervisor_states)
			return false;
		t->xss = value;
		return true;
	default:
		return false;
	}
}

bool x86_rdmsr(struct x86_thread *t, uint32_t msr, uint64_t *value)
{
	enum x86_msr_result result = x86_apic_rdmsr(t, msr, value);
	const uint64_t *kept = inert_register(t, msr);

	for (unsigned int unit = 0; unit < X86_UNITS && result == X86_MSR_NOT_MINE; unit++)
		if (t->cpu.units[unit]->rdmsr)
			result = t->cpu.units[unit]->rdmsr(&t->cpu, msr, value);
	if (result != X86_MSR_NOT_MINE)
		return result == X86_MSR_OK;
	if (kept)
		*value = *kept;
	return kept || read_own(t, msr, value);
}

bool x86_wrmsr(struct x86_thread *t, uint32_t msr, uint64_t value)
{
	enum x86_msr_result result = x86_apic_wrmsr(t, msr, value);
	uint64_t *kept = inert_register(t, msr);

	for (unsigned int unit = 0; unit < X86_UNITS && result == X86_MSR_NOT_MINE; unit++)
		if (t->cpu.units[unit]->wrmsr)
			result = t->cpu.units[unit]->wrmsr(&t->cpu, msr, value);
	if (result != X86_MSR_NOT_MINE)
		return result == X86_MSR_OK;
	if (kept)
		*kept = value;
	return kept || write_own(t, msr, value);
}
