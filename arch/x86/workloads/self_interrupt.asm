; The workloads of self_interrupt.h.
%include "arch/x86/asm.inc"

HLT_OPCODE equ 0xf4

struc request
	.gate: resq 1
	.entry: resq 2
	.icr: resq 1
	.eoi: resq 1
	.command: resq 1
	.taken: resq 1
	.count: resq 1
endstruc

; HANDLER name, vector: notes in CR2 what came and where. One that comes ahead of the HLT resumes
; behind it, since nothing else would end the halt. It runs only inside a routine, so RDI is the
; request.
%macro HANDLER 2
FUNCTION %1
	push rax
	push rcx
	mov rax, [rsp + 16]
	xor ecx, ecx
	cmp byte [rax], HLT_OPCODE
	sete cl
	add [rsp + 16], rcx
	mov rcx, %2 << 56
	or rax, rcx
	mov cr2, rax
	inc qword [rdi + request.count]
	pop rcx
	pop rax
LABEL %1_iret
	iretq
%endmacro

HANDLER self_interrupt_nmi_handler, 2
HANDLER self_interrupt_pmi_handler, 0xf0
HANDLER self_interrupt_self_handler, 0xf2

; APIC_WRITE x2APIC, register: from EDX:EAX.
%macro APIC_WRITE 2
	mov rcx, [rdi + %2]
%if %1
	wrmsr
%else
	mov [rcx], eax
%endif
%endmacro

; ROUTINE x2APIC, maskable: the code, and its struct routine. The gate is ours only in here, so
; that an NMI from elsewhere is still seen as a disturbance. In here, the count gives one away.
%macro ROUTINE 2
[section .data.rel.ro]
	dq %%code, %%halt, %%ret
__?SECT?__
	align 16
%%code:	mov rsi, [rdi + request.gate]
	movups xmm0, [rsi]
	movups xmm1, [rdi + request.entry]
	xor eax, eax
	mov cr2, rax
	movups [rsi], xmm1
	mov eax, [rdi + request.command]
	mov edx, [rdi + request.command + 4]
	APIC_WRITE %1, request.icr
%if %2
	sti
%%halt:	hlt
	cli
	xor eax, eax
	xor edx, edx
	APIC_WRITE %1, request.eoi
%else
%%halt:	hlt
%endif
	movups [rsi], xmm0
	mov rax, cr2
	mov [rdi + request.taken], rax
%%ret:	ret
%endmacro

section .data.rel.ro progbits alloc noexec write align=8
	global self_interrupt_routines:data hidden
self_interrupt_routines:

section .text
	ROUTINE 0, 0
	ROUTINE 0, 1
	ROUTINE 1, 0
	ROUTINE 1, 1
