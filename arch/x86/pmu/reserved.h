/* Bits that AMD's manual marks RAZ or MBZ. Its parts may drop such a write or refuse it. */
#ifndef ARCH_X86_PMU_RESERVED_H
#define ARCH_X86_PMU_RESERVED_H

#include "arch/x86/msr.h"

/* Those of `bits` that stay set when they are written. The register is left zero. */
static inline u64 reserved_bits_kept(struct check *t, u32 msr, u64 bits)
{
	u64 kept = 0;

	for (; bits; bits &= bits - 1)
		if (!msr_try_write(t, msr, bits & -bits))
			kept |= msr_read(t, msr) & bits & -bits;
	msr_write(t, msr, 0);
	return kept;
}

#define EXPECT_RESERVED(t, msr, bits, name)                                                        \
	EXPECT_HEX(t, reserved_bits_kept(t, msr, bits), 0,                                         \
		   "the reserved bits of %s (MSR 0x%x) that kept a written 1", name, msr)

#endif
