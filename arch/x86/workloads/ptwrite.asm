; The workloads of ptwrite.h.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/ptwrite.inc"
%include "arch/x86/workloads/table.inc"

; FROM_REGISTER name, number: both sizes. The upper half is set, and must not show in 4 bytes.
%macro FROM_REGISTER 2
	mov %1, [rdi + 8 * %2]
	mfence
	STEP {PTWRITE_REGISTER %2, 8}, PTWRITE, 8, 0, 8 * %2
	STEP {PTWRITE_REGISTER %2, 4}, PTWRITE, 4, 0, 8 * %2
%endmacro

%macro FROM_MEMORY 1
	mfence
	STEP {PTWRITE_MEMORY %1, 8}, PTWRITE, 8, 0, %1
	STEP {PTWRITE_MEMORY %1, 4}, PTWRITE, 4, 0, %1
%endmacro

WORKLOAD ptwrite_forms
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
	END_WORKLOAD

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

WORKLOAD ptwrite_flags
	mov rax, [rdi]
	pushfq
	and qword [rsp], ~0x8d5
	or [rsp], rax
	popfq
	STEP {PTWRITE_REGISTER 0, 8}, PTWRITE, 8
	pushfq
	pop rax
	and eax, 0x8d5
	END_WORKLOAD

; The multiplications space the packets out, since a PTWRITE in every cycle overflows real parts.
FUNCTION ptwrite_loop_run
	mov rax, [rdi]
LABEL ptwrite_loop_wide
	PTWRITE_REGISTER 0, 8
LABEL ptwrite_loop_narrow
	PTWRITE_MEMORY 0, 4
LABEL ptwrite_loop_written
%rep 12
	imul rsi, rsi, 1
%endrep
	add rdi, 8
	dec rsi
LABEL ptwrite_loop_test
	jnz ptwrite_loop_run
LABEL ptwrite_loop_return
	ret
