; A loop of 32-bit code, in which every register holds a known value.
%include "arch/x86/asm.inc"

%macro FILL 1
	mov %1, rsi
%endmacro

; RDI: room for a far pointer, below 4 GiB. RSI: the value. RDX: the number of rounds.
; SELECTOR_CODE must be a 32-bit segment. The upper halves of registers may be lost there.
FUNCTION narrow_loop
	EACH push, rbx, rbp, r12, r13, r14, r15
	mov r8, rsp
	mov ecx, edx
	mov eax, SELECTOR_DATA ; 64-bit code may have had a null SS, or one with no limit
	mov ss, eax
	lea rax, [.wide]
	mov [rdi], eax
	mov [rdi + 4], cs
	mov eax, SELECTOR_CODE
	push rax
	lea rax, [narrow_loop_start]
	push rax
	EACH FILL, rax, rdx, rbx, rbp, r9, r10, r11, r12, r13, r14, r15
	movq xmm0, rsi
	punpcklqdq xmm0, xmm0
%assign n 1
%rep 15
	movdqa xmm%[n], xmm0
%assign n n + 1
%endrep
	o64 retf
.wide:	mov rsp, r8
	EACH pop, r15, r14, r13, r12, rbp, rbx
	ret

bits 32
LABEL narrow_loop_start
	dec ecx
	nop ; so that the branch fuses with nothing
	nop
	nop
	jnz narrow_loop_start
LABEL narrow_loop_end
	jmp far [ss:edi]
bits 64
