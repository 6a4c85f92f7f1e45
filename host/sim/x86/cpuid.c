/*
 * CPUID as the guest sees it. A guest uses whatever it is shown, so the instruction set is the
 * emulator's, and the identity adds only what the simulator supplies.
 */
#include "host/sim/x86/thread.h"

#define B(n) (1U << (n))
#define EXTENDED 0x80000000U
#define HYPERVISOR 0x40000000U
#define MISC_MONITOR SIM_BIT(18)

/* Leaf 1: DTES64, MONITOR, DS-CPL, PDCM, x2APIC and hypervisor; DS. */
#define OUR_1_ECX (B(2) | B(3) | B(4) | B(15) | B(21) | B(31))
#define OUR_1_EDX B(21)
#define HIDDEN_1_ECX (B(5) | B(24)) /* VMX, TSC deadline */
#define OSXSAVE B(27)
#define HTT B(28)

/* Leaf 7: PT; WAITPKG; hybrid and architectural LBR; leaf 0x23. */
#define OUR_7_EBX B(25)
#define OUR_7_ECX B(5)
#define OUR_7_EDX (B(15) | B(19))
#define OUR_7_1_EAX B(8)
#define HIDDEN_7_EBX (B(1) | B(14))   /* TSC_ADJUST, MPX */
#define SHOWN_7_ECX (B(2) | B(22))    /* UMIP, RDPID */
#define INTEL_EXTENDED_ECX 0x121U     /* LAHF, LZCNT, PREFETCHW */
#define INTEL_EXTENDED_EDX 0x2c100800 /* SYSCALL, NX, 1 GiB pages, RDTSCP, long mode */

#define LEGACY_AREA 576
#define AVX_AREA 256

/* A dump of a real part lists its instruction set, starting with the FPU; a built-in does not. */
static uint32_t allowed(const struct x86_identity *id, uint32_t recorded)
{
	return x86_leaf(id, 1, 0).edx & B(0) ? recorded : UINT32_MAX;
}

unsigned int x86_package_shift(void)
{
	return x86_package.count > 1 ? g_bit_storage(x86_package.count - 1) : 0;
}

static struct x86_cpuid features(struct x86_thread *t)
{
	const struct x86_identity *id = t->cpu.id;
	struct x86_cpuid r = machine_x86_cpuid(&t->cpu, 1, 0), own = x86_leaf(id, 1, 0);

	r.eax = own.eax;
	r.ebx = (r.ebx & 0xff00ffff) | MIN(1U << x86_package_shift(), 255) << 16;
	r.ecx &= ~(OUR_1_ECX | HIDDEN_1_ECX) & (allowed(id, own.ecx) | OSXSAVE);
	r.ecx |= own.ecx & OUR_1_ECX;
	r.edx = (r.edx & ~OUR_1_EDX) | (own.edx & OUR_1_EDX) | HTT;
	if (id->intel && !(t->cpu.misc_enable & MISC_MONITOR) && id->misc_enable & MISC_MONITOR)
		r.ecx &= ~B(3);
	return r;
}

static struct x86_cpuid more_features(struct x86_thread *t, uint32_t subleaf)
{
	struct x86_cpuid r = machine_x86_cpuid(&t->cpu, 7, 0),
			 own = x86_leaf(t->cpu.id, 7, subleaf);

	if (subleaf)
		return (struct x86_cpuid){ .eax = subleaf == 1 ? own.eax & OUR_7_1_EAX : 0 };
	return (struct x86_cpuid){
		MIN(own.eax, 1),
		(r.ebx & ~HIDDEN_7_EBX & allowed(t->cpu.id, own.ebx)) | (own.ebx & OUR_7_EBX),
		(r.ecx & SHOWN_7_ECX & allowed(t->cpu.id, own.ecx)) | (own.ecx & OUR_7_ECX),
		own.edx & OUR_7_EDX,
	};
}

struct x86_cpuid x86_cache_leaf(uint32_t subleaf)
{
	static const struct {
		uint32_t type, level, ways, sets;
	} caches[] = { { 1, 1, 8, 64 }, { 2, 1, 8, 64 }, { 3, 2, 8, 1024 }, { 3, 3, 16, 8192 } };
	uint32_t ids = 1U << x86_package_shift(), threads = x86_package.threads_per_core;

	if (subleaf >= SIM_COUNT(caches))
		return (struct x86_cpuid){ 0 };
	return (struct x86_cpuid){
		.eax = MIN(ids / threads - 1, 63) << 26 |
		       ((caches[subleaf].level == 3 ? ids : threads) - 1) << 14 | B(8) |
		       caches[subleaf].level << 5 | caches[subleaf].type,
		.ebx = (caches[subleaf].ways - 1) << 22 | (X86_LINE - 1),
		.ecx = caches[subleaf].sets - 1,
	};
}

static struct x86_cpuid topology(const struct x86_thread *t, uint32_t level)
{
	uint32_t threads = x86_package.threads_per_core;

	if (level == 0)
		return (struct x86_cpuid){ threads - 1, threads, 0x100, t->apic_id };
	if (level == 1)
		return (struct x86_cpuid){ x86_package_shift(), x86_package.count, 0x201,
					   t->apic_id };
	return (struct x86_cpuid){ 0, 0, level & 0xff, t->apic_id };
}

static struct x86_cpuid saved_states(const struct x86_thread *t, uint32_t subleaf)
{
	uint32_t user = (uint32_t)t->has.user_states;
	uint32_t supervisor = (uint32_t)t->has.supervisor_states;

	if (subleaf == 0 && user)
		return (struct x86_cpuid){ user, x86_xsave_size(t->xcr0), x86_xsave_size(user), 0 };
	/* XSAVEOPT and XSAVES. */
	if (subleaf == 1 && t->has.xsaves)
		return (struct x86_cpuid){ B(0) | B(3), x86_xsave_size(t->xcr0 | t->xss),
					   supervisor, 0 };
	if (subleaf == 2 && user & XSTATE_AVX)
		return (struct x86_cpuid){ AVX_AREA, LEGACY_AREA, 0, 0 };
	if (subleaf == 8 && supervisor & XSTATE_PT)
		return (struct x86_cpuid){ X86_PT_XSAVE_BYTES, 0, 1, 0 };
	if (subleaf == 15 && supervisor & XSTATE_LBR)
		return (struct x86_cpuid){ X86_LBR_XSAVE_BYTES, 0, 1, 0 };
	return (struct x86_cpuid){ 0 };
}

static struct x86_cpuid basic(struct x86_thread *t, uint32_t leaf, uint32_t subleaf)
{
	const struct x86_identity *id = t->cpu.id;

	switch (leaf) {
	case 0x1:
		return features(t);
	case 0x2: /* "see leaf 4" */
		return (struct x86_cpuid){ .eax = id->intel ? 0xff01 : 0 };
	case 0x4:
		return x86_cache_leaf(id->intel ? subleaf : UINT32_MAX);
	case 0x6: /* an APIC timer that always runs; APERF and MPERF */
		return (struct x86_cpuid){ .eax = B(2), .ecx = t->has.aperf };
	case 0x7:
		return more_features(t, subleaf);
	case 0xb:
	case 0x1f:
		return topology(t, subleaf);
	case 0xd:
		return saved_states(t, subleaf);
	case 0x14:
		return x86_leaf(id, leaf, subleaf);
	case 0x23:
		return x86_defect_in_leaf_23(t, subleaf, x86_leaf(id, leaf, subleaf));
	case 0x0:
	case 0x5:
	case 0xa:
	case 0x15:
	case 0x16:
	case 0x1a:
	case 0x1c:
		return x86_leaf(id, leaf, 0);
	default:
		return (struct x86_cpuid){ 0 };
	}
}

static struct x86_cpuid extended(struct x86_thread *t, uint32_t leaf)
{
	struct x86_cpuid r = machine_x86_cpuid(&t->cpu, leaf, 0);

	switch (leaf - EXTENDED) {
	case 0:
		return (struct x86_cpuid){ .eax = EXTENDED + 8 };
	case 1:
		return (struct x86_cpuid){ 0, 0, r.ecx & INTEL_EXTENDED_ECX,
					   r.edx & INTEL_EXTENDED_EDX };
	case 7: /* invariant TSC */
		return (struct x86_cpuid){ .edx = B(8) };
	case 8:
		return (struct x86_cpuid){ .eax = t->cpu.linear_bits << 8 | t->cpu.physical_bits };
	default:
		return x86_leaf(t->cpu.id, leaf, 0);
	}
}

struct x86_cpuid x86_cpuid(struct x86_thread *t, uint32_t leaf, uint32_t subleaf)
{
	const struct x86_identity *id = t->cpu.id;
	uint32_t highest = x86_leaf(id, 0, 0).eax;

	if (leaf <= highest)
		return basic(t, leaf, subleaf);
	if (leaf >= EXTENDED && x86_is_amd(id))
		return amd_extended_cpuid(t, leaf, subleaf);
	if (leaf - EXTENDED <= 8)
		return extended(t, leaf);
	if (id->guest && leaf == HYPERVISOR)
		return x86_leaf(id, leaf, 0).eax ? x86_leaf(id, leaf, 0)
						 : machine_x86_cpuid(&t->cpu, leaf, 0);
	/* Past the end, Intel's parts repeat their highest basic leaf. */
	if (id->intel && !(id->guest && leaf >> 28 == HYPERVISOR >> 28))
		return basic(t, highest, subleaf);
	return (struct x86_cpuid){ 0 };
}

void x86_find_features(struct x86_thread *t)
{
	const struct x86_identity *id = t->cpu.id;
	struct x86_cpuid shown = features(t), states = x86_leaf(id, 0xd, 1);
	uint32_t physical = x86_leaf(id, EXTENDED + 8, 0).eax & 0xff;
	bool pt = x86_leaf(id, 7, 0).ebx & OUR_7_EBX;
	struct x86_features *has = &t->has;

	t->apic_id = shown.ebx >> 24;
	t->cpu.physical_bits = physical >= 36 && physical <= 52 ? physical : 36;
	t->cpu.linear_bits = 48;
	has->x2apic = shown.ecx & B(21);
	has->extended_apic = x86_is_amd(id) && x86_leaf(id, EXTENDED + 1, 0).ecx & B(3);
	has->waitpkg = x86_leaf(id, 7, 0).ecx & OUR_7_ECX;
	has->ptwrite = pt && x86_leaf(id, 0x14, 0).ebx & B(4);
	has->aperf = x86_leaf(id, 6, 0).ecx & B(0);
	if (!(shown.ecx & B(26)))
		return;
	has->user_states = XSTATE_X87 | XSTATE_SSE | (shown.ecx & B(28) ? XSTATE_AVX : 0);
	has->xsaves = states.eax & B(3);
	has->supervisor_states = has->xsaves && pt ? states.ecx & XSTATE_PT : 0;
	if (has->xsaves && id->intel && x86_leaf(id, 7, 0).edx & B(19))
		has->supervisor_states |= states.ecx & XSTATE_LBR;
}
