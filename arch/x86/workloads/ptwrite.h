/* Workloads that execute PTWRITE. */
#ifndef ARCH_X86_WORKLOADS_PTWRITE_H
#define ARCH_X86_WORKLOADS_PTWRITE_H

#include "arch/x86/workloads/workload.h"

/* Each form, with no branch. The argument points to the operands. */
#define PTWRITE_FORMS 20
#define PTWRITE_OPERAND_BYTES 96
DECLARE_TABLE(ptwrite_forms);
extern const u8 ptwrite_forms_end[];

/* Sets the arithmetic flags to *argument, writes that value, and returns the flags after it. */
DECLARE_TABLE(ptwrite_flags);

/* Writes each value whole, and then its low half. It is exact. */
struct workload ptwrite_loop(const u64 *values, u64 count);

/* One 8-byte PTWRITE. The result is its fault_t. */
u32 ptwrite_try(u64 value);
u32 ptwrite_try_locked(u64 value);
u32 ptwrite_try_66(u64 value);
u32 ptwrite_try_memory(u64 address);

#endif
