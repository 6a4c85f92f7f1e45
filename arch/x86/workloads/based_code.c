#include "arch/x86/workloads/based_code.h"
#include "arch/x86/insn.h"
#include "arch/x86/usermode.h"

#define FLAT_CODE_32BIT 0x00cf9b000000ffffULL
#define DESCRIPTOR_BASE_LOW BITS(39, 16)

DECLARE_TABLE(based_code_one);
DECLARE_TABLE(based_code_many);

bool based_code(struct check *t, bool many, struct workload *w)
{
	const u64 far_pointer = (u64)check_alloc(t, sizeof(u64), sizeof(u64));
	struct table_register gdt;

	if ((far_pointer | (u64)based_code_many_table) >> 32) {
		check_left_out(t, "32-bit code: it needs the image and its memory below 4 GiB");
		return false;
	}
	usermode_open(t);
	__asm__ volatile("sgdt %0" : "=m"(gdt));
	((u64 *)gdt.base)[SELECTOR_CODE / 8] =
		FLAT_CODE_32BIT | FIELD_PUT(DESCRIPTOR_BASE_LOW, BASED_CODE_BASE);
	*w = many ? TABLE_WORKLOAD(based_code_many) : TABLE_WORKLOAD(based_code_one);
	w->arg[0] = far_pointer;
	w->arg[1] = BASED_CODE_BASE;
	w->runs_32bit_code = true;
	return true;
}
