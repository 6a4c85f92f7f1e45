/* The extended CPUID leaves of an AMD processor (AMD64 manual vol. 3, appendix E). */
#include "host/sim/x86/thread.h"

#define B(n) (1U << (n))
#define EXTENDED 0x80000000U

/* Leaf 8000_0001, ECX. The emulator's: LAHF, SVM, CR8, LZCNT, SSE4A and PREFETCHW. */
#define EMULATED_ECX (B(0) | B(2) | B(4) | B(5) | B(6) | B(8))
#define HAS_EXTENDED_APIC B(3)
#define HAS_IBS B(10)
#define HAS_TOPOLOGY B(22)
#define HAS_SIX_COUNTERS B(23)
#define HAS_3DNOW (B(30) | B(31)) /* EDX */

#define HAS_INSTRUCTIONS B(1) /* leaf 8000_0008, EBX */
#define HAS_BRS B(31)
#define HAS_PRECISE_RETIRE B(12) /* leaf 8000_0021, EAX */

static struct x86_cpuid features(struct x86_thread *t, struct x86_cpuid own,
				 struct x86_cpuid emulated)
{
	return (struct x86_cpuid){
		.eax = x86_leaf(t->cpu.id, 1, 0).eax,
		.ecx = (emulated.ecx & own.ecx & EMULATED_ECX) |
		       (own.ecx & (HAS_EXTENDED_APIC | HAS_IBS | HAS_TOPOLOGY | HAS_SIX_COUNTERS)),
		.edx = emulated.edx & ~HAS_3DNOW,
	};
}

struct x86_cpuid amd_extended_cpuid(struct x86_thread *t, uint32_t leaf, uint32_t subleaf)
{
	const struct x86_cpuid own = x86_leaf(t->cpu.id, leaf, 0);
	const uint32_t threads = x86_package.threads_per_core;

	if (leaf > x86_leaf(t->cpu.id, EXTENDED, 0).eax)
		return (struct x86_cpuid){ 0 };
	switch (leaf - EXTENDED) {
	case 0x0:
	case 0x2:
	case 0x3:
	case 0x4:
	case 0x1b:
		return own;
	case 0x1:
		return features(t, own, machine_x86_cpuid(&t->cpu, leaf, 0));
	case 0x5: /* caches */
	case 0x6:
	case 0xa: /* SVM */
		return machine_x86_cpuid(&t->cpu, leaf, 0);
	case 0x7: /* invariant TSC */
		return (struct x86_cpuid){ .edx = B(8) };
	case 0x8:
		return (struct x86_cpuid){ t->cpu.linear_bits << 8 | t->cpu.physical_bits,
					   own.ebx & (HAS_INSTRUCTIONS | HAS_BRS),
					   x86_package_shift() << 12 | (x86_package.count - 1), 0 };
	case 0x1d:
		return x86_cache_leaf(subleaf);
	case 0x1e:
		return (struct x86_cpuid){ t->apic_id, (threads - 1) << 8 | t->apic_id / threads, 0,
					   0 };
	case 0x21:
		return (struct x86_cpuid){ .eax = own.eax & HAS_PRECISE_RETIRE };
	case 0x22: /* without the counters of the data fabric and the memory controllers */
		return (struct x86_cpuid){ own.eax & 7, own.ebx & 0x3ff, 0, 0 };
	default:
		return (struct x86_cpuid){ 0 };
	}
}
