; void f(u64 rounds): an addition, a subtraction, a multiplication and a division in each round.
; Every result is exact, so MXCSR keeps its flags.
%include "arch/x86/asm.inc"

; FLOP_LOOP name, suffix, the bits of 1.0 in each lane of a quadword
%macro FLOP_LOOP 3
FUNCTION %1
	mov rax, %3
	movq xmm0, rax
	punpcklqdq xmm0, xmm0
	movaps xmm1, xmm0
.round:	add%2 xmm0, xmm1
	sub%2 xmm0, xmm1
	mul%2 xmm0, xmm1
	div%2 xmm0, xmm1
	sub rdi, 1
	jnz .round
	ret
%endmacro

FLOP_LOOP flop_loop_ss, ss, 0x3f8000003f800000
FLOP_LOOP flop_loop_sd, sd, 0x3ff0000000000000
FLOP_LOOP flop_loop_ps, ps, 0x3f8000003f800000
FLOP_LOOP flop_loop_pd, pd, 0x3ff0000000000000
