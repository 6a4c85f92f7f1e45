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

/* Each addition waits for the one before, which puts a floor under the cycles. */
	.balign	128
LABEL(arithmetic_loop)
	.rept	LOOP_INSTRUCTIONS - 1
	addi	r6, r6, 1
	.endr
	bdnz	arithmetic_loop
	sc
	b	.
LABEL(arithmetic_loop_end)

	.balign	128
LABEL(memory_loop)
	.set	group, 0
	.rept	LOOP_GROUPS
	ld	r5, LOAD_OFFSET(group)(r4)
	std	r6, STORE_OFFSET(group)(r4)
	addi	r6, r6, 1
	.set	group, group + 1
	.endr
	.rept	LOOP_INSTRUCTIONS - 3 * LOOP_GROUPS - 1
	addi	r6, r6, 1
	.endr
	bdnz	memory_loop
	sc
	b	.
LABEL(memory_loop_end)

/* A jump skips two instructions: a core may turn a branch over one into a conditional move. */
	.balign	128
LABEL(branch_loop)
	cmpd	r4, r4
	.rept	LOOP_JUMPS
	addi	r6, r6, 1
	bne	2f
	addi	r6, r6, 1
	bne	2f
	addi	r6, r6, 1
	b	1f
	trap
	trap
1:
	.endr
	.rept	LOOP_INSTRUCTIONS - 6 * LOOP_JUMPS - 2
	addi	r6, r6, 1
	.endr
	bdnz	branch_loop
	sc
2:	b	.
LABEL(branch_loop_end)
LABEL(workload_end)
