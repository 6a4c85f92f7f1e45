; The PTWRITE workloads of workloads.h.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/ptwrite.inc"

; Adds a struct ptwrite_site for the instruction that follows: operand offset, bytes.
%macro SITE 2
[section .rodata]
	dw %%here - ptwrite_forms, %1, %2
__?SECT?__
%%here:
%endmacro

; FROM_REGISTER name, number: both sizes. The upper half is set, and must not show in 4 bytes.
%macro FROM_REGISTER 2
	mov %1, [rdi + 8 * %2]
	mfence
	SITE 8 * %2, 8
	PTWRITE_REGISTER %2, 8
	SITE 8 * %2, 4
	PTWRITE_REGISTER %2, 4
%endmacro

%macro FROM_MEMORY 1
	mfence
	SITE %1, 8
	PTWRITE_MEMORY %1, 8
	SITE %1, 4
	PTWRITE_MEMORY %1, 4
%endmacro

section .rodata
	align 2
LABEL ptwrite_sites

section .text
FUNCTION ptwrite_forms
	FROM_REGISTER rax, 0
	FROM_REGISTER rcx, 1
	FROM_REGISTER rdx, 2
	FROM_MEMORY 24
	FROM_MEMORY 32
	FROM_MEMORY 61 ; across a cache line
	FROM_REGISTER rsi, 6
	FROM_REGISTER r8, 8
	FROM_REGISTER r11, 11
	FROM_REGISTER rdi, 7
LABEL ptwrite_forms_end
	ret

section .rodata
	dw 0, 0, 0

section .text

; ATTEMPT name, prefix bytes...: fault_t name(u64 value)
%macro ATTEMPT 1-2
FUNCTION %1
	xor eax, eax
%%at:
%if %0 == 2
	db %2
%endif
	PTWRITE_REGISTER 7, 8
%%resume:
	ret
	FIXUP %%at, %%resume
%endmacro

ATTEMPT ptwrite_try
ATTEMPT ptwrite_try_locked, 0xf0
ATTEMPT ptwrite_try_66, 0x66

FUNCTION ptwrite_try_memory
	xor eax, eax
.at:
	PTWRITE_MEMORY 0, 8
.resume:
	ret
	FIXUP .at, .resume

FUNCTION ptwrite_flags
	pushfq
	and qword [rsp], ~0x8d5
	or [rsp], rdi
	popfq
LABEL ptwrite_flags_at
	PTWRITE_REGISTER 7, 8
	pushfq
	pop rax
	and eax, 0x8d5
LABEL ptwrite_flags_ret
	ret
