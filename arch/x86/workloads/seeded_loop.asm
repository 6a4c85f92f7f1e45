; The walk of workloads.h.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/ptwrite.inc"

; void walk(u64 seed, u64 steps, u64 ptwrite)
FUNCTION walk
	mov r8, 0x5851f42d4c957f2d
	lea r9, [walk_pads]
.step:
LABEL walk_step
	imul rdi, r8
	inc rdi
	mfence ; paces the packets, so that the internal buffer does not overflow
	test edx, edx
LABEL walk_may_write
	jz short .written
LABEL walk_ptwrite
	PTWRITE_REGISTER 7, 8
.written:
LABEL walk_written
	test rdi, rdi
LABEL walk_sign
	js short .negative
	nop
.negative:
LABEL walk_negative
	mov rax, rdi
	shr rax, 56
	and eax, 0x78
	add rax, r9
LABEL walk_jump
	jmp rax

	align 8
LABEL walk_pads
%rep 16
	jmp near .landed
	align 8, int3
%endrep
.landed:
LABEL walk_landed
	dec rsi
LABEL walk_again
	jnz near .step
LABEL walk_ret
	ret
