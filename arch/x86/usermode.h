/* Ring 3 and address spaces of a check's own. All of it but TR is put back when the check ends. */
#ifndef ARCH_X86_USERMODE_H
#define ARCH_X86_USERMODE_H

#include "lib/check.h"

/* Our GDT is the platform's with these added. asm.inc has the same values. */
#define SELECTOR_CODE 0x400 /* a second 64-bit ring-0 code segment, for far transfers */
#define SELECTOR_DATA 0x408
#define SELECTOR_USER_DATA 0x413 /* in the order that SYSCALL and SYSRET need */
#define SELECTOR_USER_CODE 0x41b
#define SELECTOR_TSS 0x420

struct usermode {
	u64 cr3[2];	/* two roots of the same mappings, bits 11:0 clear; the first is loaded */
	void *unmapped; /* a page of address space that gives #PF in both */
};

/*
 * Loads a GDT, a TSS, and page tables that open the image, the stack and all check_alloc memory to
 * ring 3, with SMEP, SMAP and PKE off. Call it before any tracing; a second call gives the same.
 */
const struct usermode *usermode_open(struct check *t);

struct user_call {
	const void *function; /* System V, with up to four arguments */
	u64 arg[4];
};

/*
 * Runs the function in ring 3 on this stack, with IF as it is, and returns its RAX. The only
 * transfers of control, each with a label: IRETQ at usermode_iret to usermode_start, which is the
 * indirect CALL; the function returns to usermode_int, the INT VECTOR_USER_RETURN; that leads to
 * usermode_back, which runs straight to the RET at usermode_ret.
 */
u64 usermode_call(const struct user_call *call);
extern const u8 usermode_iret[], usermode_start[], usermode_int[], usermode_back[], usermode_ret[];

#endif
