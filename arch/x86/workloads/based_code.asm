; The workloads of based_code.h. RDI points to room for a far pointer, and RSI is the segment's base.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/table.inc"

; BASED_CODE name, branches. 32-bit code may lose the top halves of the registers that it can name.
%macro BASED_CODE 2
WORKLOAD %1
	push rbx
	push rbp
	mov r8, rsp
	mov eax, SELECTOR_DATA ; 64-bit code may have had a null SS, or one with no limit
	mov ss, eax
	lea rax, [%%wide]
	mov [rdi], eax
	mov [rdi + 4], cs
	lea rax, [%%narrow]
	sub rax, rsi
	push SELECTOR_CODE
	push rax
	xor eax, eax
%%leave:
	o64 retf
%%narrow:
	ROW FAR, %%leave, %%narrow, 0, TO_32BIT
bits 32
%rep %2
	lea ecx, [ecx + 1]
	TAKEN jz
%endrep
%%enter:
	jmp far [ss:edi]
bits 64
%%wide:	ROW FAR, %%enter, %%wide, 0, TO_64BIT
	mov rsp, r8
	pop rbp
	pop rbx
	END_WORKLOAD
%endmacro

BASED_CODE based_code_one, 1
BASED_CODE based_code_many, 128
