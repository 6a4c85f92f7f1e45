; The seeded loop of branches.h. loops.c counts its instructions.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/ptwrite.inc"

; void seeded_loop_run(u64 seed, u64 steps, u64 ptwrite)
FUNCTION seeded_loop_run
	mov r8, 0x5851f42d4c957f2d
	lea r9, [seeded_pads]
.step:
LABEL seeded_step
	imul rdi, r8
	inc rdi
	mfence ; paces the packets, so that the internal buffer does not overflow
	test edx, edx
LABEL seeded_may_write
	jz short .written
LABEL seeded_ptwrite
	PTWRITE_REGISTER 7, 8
.written:
LABEL seeded_written
	test rdi, rdi
LABEL seeded_sign
	js short .negative
LABEL seeded_positive
	nop
.negative:
LABEL seeded_negative
	mov rax, rdi
	shr rax, 56
	and eax, 0x78
	add rax, r9
LABEL seeded_jump
	jmp rax

	align 8
LABEL seeded_pads
%rep 16
	jmp near .landed
	align 8, int3
%endrep
.landed:
LABEL seeded_landed
	dec rsi
LABEL seeded_again
	jnz near .step
LABEL seeded_ret
	ret
