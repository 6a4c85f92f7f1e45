; Turns tracing on and off around a workload, by a path that is known to the instruction.
%include "arch/x86/asm.inc"

MSR_RTIT_CTL equ 0x570

; u64 trace_envelope(u64 a, u64 b, u64 c, u64 ctl, const void *workload); TraceEn is clear in ctl.
FUNCTION trace_envelope
	push rbx
	mov rbx, rcx
	mov r9, rdx
	lea eax, [rbx + 1]
	mov rdx, rbx
	shr rdx, 32
	mov ecx, MSR_RTIT_CTL
LABEL trace_enabling
	wrmsr
LABEL trace_enabled
	mov rdx, r9
	mov rcx, rbx
LABEL trace_calling
	call r8
LABEL trace_returned
	mov r9, rax
	mov eax, ebx
	mov rdx, rbx
	shr rdx, 32
	mov ecx, MSR_RTIT_CTL
LABEL trace_disabling
	wrmsr
	mov rax, r9
	pop rbx
	ret
