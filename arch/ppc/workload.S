/*
 * Between the writes that start and stop the counters, only the loops touch memory, and the path is
 * the same every time: so every sample can be judged, and two lengths differ by the loop alone.
 * A loop is entered by rfid, in any state, and left by sc, whose vector returns here.
 */
#include "arch/ppc/asm.h"
#include "arch/ppc/registers.h"
#include "arch/ppc/workload.h"

#define FIELD(n) (8 * (n))(r3)

/* The condition register bits that `steps` lands in. */
#define START 31
#define STOP 30
#define SAMPLE 27
#define SAMPLING_OFF_FIRST 23

	.abiversion 2
	.text

.macro write spr, value
	mtspr	\spr, \value
	sync
	isync
.endm

	.balign	1024
LABEL(workload_begin)
FUNCTION(workload_run)
	mflr	r9
	mfmsr	r10
	ld	r0, FIELD(0)
	mtspr	SPR_SRR0, r0
	ld	r0, FIELD(1)
	mtspr	SPR_SRR1, r0
	ld	r0, FIELD(2)
	mtctr	r0
	ld	r4, FIELD(3)
	ld	r0, FIELD(4)
	mtcrf	0x07, r0
	ld	r11, FIELD(5)
	ld	r7, FIELD(6)
	ld	r12, FIELD(7)
	ld	r8, FIELD(8)
	bl	go

	/* Stopping overwrites the alert in MMCR0 and a sample's flags in MMCRA. */
	mfspr	r11, SPR_MMCR0
	isync
	mfspr	r12, SPR_MMCRA
	bf	STOP, 2f
	bf	SAMPLING_OFF_FIRST, 1f
	write	SPR_MMCRA, r8
1:	write	SPR_MMCR0, r7
	bt	SAMPLING_OFF_FIRST, 2f
	bf	SAMPLE, 2f
	write	SPR_MMCRA, r8
2:	mtmsrd	r10
	isync
	std	r11, FIELD(9)
	std	r12, FIELD(10)
	mtlr	r9
	blr

go:
	bf	START, 1f
	sync
	write	SPR_MMCR0, r11
	bf	SAMPLE, 1f
	write	SPR_MMCRA, r12
1:	rfid
	b	. /* keeps the wrong path, which can be marked too, in here */

/* A loop, and beside it a table with a `struct loop_instruction` for each of its instructions. */
.macro loop name
	.pushsection .rodata
	.balign	2
LABEL(\name\()_table)
	.popsection
	.balign	128
LABEL(\name)
.endm

.macro is kind, offset, instruction:vararg
	.pushsection .rodata
	.short	\kind, \offset
	.popsection
	\instruction
.endm

/* Each addition waits for the one before, which puts a floor under the cycles. */
.macro additions count
	.rept	\count
	is	KIND_OTHER, 0, addi r6, r6, 1
	.endr
.endm

.macro end_loop name
	is	KIND_BRANCH, 0, bdnz \name
	is	KIND_OTHER, 0, sc
\name\()_trap:
	is	KIND_BRANCH, 0, b \name\()_trap
LABEL(\name\()_end)
.endm

	.balign	128
LABEL(workload_loops)
	loop	arithmetic_loop
	additions (LOOP_INSTRUCTIONS - 1)
	end_loop arithmetic_loop

	loop	memory_loop
	.set	offset, 0
	.rept	LOOP_GROUPS
	is	KIND_LOAD, offset, ld r5, offset(r4)
	is	KIND_STORE, 512+offset, std r6, 512+offset(r4)
	additions 1
	.set	offset, offset + 24
	.endr
	additions (LOOP_INSTRUCTIONS - 3 * LOOP_GROUPS - 1)
	end_loop memory_loop

	loop	store_loop
	.set	offset, 512
	.rept	LOOP_GROUPS
	is	KIND_STORE, offset, std r6, offset(r4)
	additions 2
	.set	offset, offset + 24
	.endr
	additions (LOOP_INSTRUCTIONS - 3 * LOOP_GROUPS - 1)
	end_loop store_loop

/* A jump skips two instructions: a core may turn a branch over one into a conditional move. */
	loop	branch_loop
	is	KIND_OTHER, 0, cmpd r4, r4
	.rept	LOOP_JUMPS
	additions 1
	is	KIND_UNTAKEN, 0, bne branch_loop_trap
	additions 1
	is	KIND_UNTAKEN, 0, bne branch_loop_trap
	additions 1
	is	KIND_BRANCH, 0, b .+12
	is	KIND_OTHER, 0, trap
	is	KIND_OTHER, 0, trap
	.endr
	additions (LOOP_INSTRUCTIONS - 6 * LOOP_JUMPS - 2)
	end_loop branch_loop

/* Every size and way of addressing. No load reads what a store wrote, which would be replayed. */
	loop	forms_loop
	is	KIND_OTHER, 0, li r11, 40
	is	KIND_LOAD, 1, lbz r5, 1(r4)
	is	KIND_STORE, 515, stb r6, 515(r4)
	is	KIND_LOAD, 6, lhz r5, 6(r4)
	is	KIND_STORE, 546, sth r6, 546(r4)
	is	KIND_LOAD, 10, lha r5, 10(r4)
	is	KIND_STORE, 580, stw r6, 580(r4)
	is	KIND_LOAD, 20, lwz r5, 20(r4)
	is	KIND_OTHER, 0, addi r12, r4, 256
	is	KIND_LOAD, 28, lwa r5, 28(r4)
	is	KIND_OTHER, 0, addi r0, r4, 640
	is	KIND_LOAD, 40, lbzx r5, r4, r11
	is	KIND_STORE, 680, stbx r6, r11, r0
	is	KIND_LOAD, 296, lhax r5, r12, r11
	is	KIND_STORE, 640, stdx r6, 0, r0
	is	KIND_LOAD, 256, ldx r5, 0, r12
	is	KIND_OTHER, 0, addi r0, r4, 704
	is	KIND_LOAD, 248, ld r5, -8(r12)
	is	KIND_STORE, 744, stwx r6, r11, r0
	is	KIND_LOAD, 296, lwax r5, r12, r11
	is	KIND_STORE, 704, stwbrx r6, 0, r0
	is	KIND_LOAD, 256, lwbrx r5, 0, r12
	is	KIND_OTHER, 0, xor r6, r6, r11
	is	KIND_LOAD, 192, ldu r5, -64(r12)
	is	KIND_OTHER, 0, rldicl r6, r6, 1, 0
	is	KIND_LOAD, 232, lwzux r5, r12, r11
	is	KIND_OTHER, 0, addi r12, r4, 896
	is	KIND_STORE, 832, stdu r6, -64(r12)
	is	KIND_OTHER, 0, mulli r6, r6, 3
	is	KIND_STORE, 872, sthux r6, r12, r11
	additions 1
	end_loop forms_loop

/* A call, a return and a jump through CTR. It keeps the loop's count and the way back. */
	loop	call_loop
	is	KIND_OTHER, 0, mflr r0
	is	KIND_OTHER, 0, mfctr r12
	is	KIND_BRANCH, 0, bl 2f
1:	is	KIND_OTHER, 0, mflr r11
	is	KIND_OTHER, 0, addi r11, r11, 3f-1b
	is	KIND_OTHER, 0, mtctr r11
	is	KIND_BRANCH, 0, bctr
2:	additions 2
	is	KIND_BRANCH, 0, blr
3:	is	KIND_OTHER, 0, mtctr r12
	is	KIND_OTHER, 0, mtlr r0
	is	KIND_OTHER, 0, crxor 0, 0, 0
	additions (LOOP_INSTRUCTIONS - 14)
	end_loop call_loop

/* Two loads from lines that are in no cache. The isync keeps them from starting early. */
	loop	miss_loop
	is	KIND_OTHER, 0, addi r12, r4, 384
	is	KIND_CACHE, 0, dcbf 0, r4
	is	KIND_CACHE, 0, dcbf 0, r12
	is	KIND_CACHE, 0, sync
	is	KIND_CACHE, 0, isync
	additions 1
	is	KIND_LOAD, 0, ld r5, 0(r4)
	additions 1
	is	KIND_LOAD, 384, ld r5, 0(r12)
	additions (LOOP_INSTRUCTIONS - 10)
	end_loop miss_loop

/* For problem state. It stores what it could read, in the order of the counters. */
	loop	access_loop
	.irp	n, 0, 1, 2, 3, 4, 5
	is	KIND_OTHER, 0, li r5, -1
	is	KIND_OTHER, 0, mfspr r5, SPR_PMC1-SPR_USER_ALIAS+\n
	is	KIND_STORE, 8*\n, std r5, 8*\n(r4)
	.endr
	is	KIND_OTHER, 0, li r5, -1
	is	KIND_OTHER, 0, mfspr r5, SPR_PMC1
	is	KIND_STORE, 48, std r5, 48(r4)
	is	KIND_OTHER, 0, mtspr SPR_PMC1+1, r5
	is	KIND_OTHER, 0, mtspr SPR_PMC1+2-SPR_USER_ALIAS, r5
	end_loop access_loop
LABEL(workload_end)
