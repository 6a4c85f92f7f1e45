; The entry of each vector, 16 bytes apart. Each builds a struct trap_frame for trap_handle.
%include "arch/x86/asm.inc"

extern trap_handle

; The exceptions that push an error code.
WITH_ERROR equ 1 << 8 | 1 << 10 | 1 << 11 | 1 << 12 | 1 << 13 | 1 << 14 | 1 << 17 | 1 << 21 | \
	1 << 29 | 1 << 30

FUNCTION trap_stubs
%assign vector 0
%rep 256
	align 16, int3
%if vector >= 32
	push 0
%elif !(WITH_ERROR >> vector & 1)
	push 0
%endif
	push vector
	jmp save_and_handle
%assign vector vector + 1
%endrep

; The CPU aligned RSP to 16 before its five words, so after 17 more it is aligned again.
save_and_handle:
	EACH push, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
	mov rdi, rsp
	sub rsp, 512
	fxsave64 [rsp]
	cld
	call trap_handle
	fxrstor64 [rsp]
	add rsp, 512
	EACH pop, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	add rsp, 16
	iretq
