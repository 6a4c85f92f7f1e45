; The code around a workload. workload.c counts its instructions.
%include "arch/x86/asm.inc"

struc workload
	.code: resq 1
	.arg: resq 4
endstruc

struc switch
	.msr: resq 1
	.on: resq 1
	.off: resq 1
endstruc

; u64 workload_call(const struct workload *w, const struct msr_switch *s)
FUNCTION workload_call
	push rbx
	push rbp
	push rax
	mov rbx, [rsi + switch.off]
	mov ebp, [rsi + switch.msr]
	mov eax, [rsi + switch.on]
	mov edx, [rsi + switch.on + 4]
	mov ecx, ebp
	mov r8, [rdi + workload.code]
	mov r10, [rdi + workload.arg + 24]
	mov r9, [rdi + workload.arg + 16]
	mov rsi, [rdi + workload.arg + 8]
	mov rdi, [rdi + workload.arg]
LABEL workload_switch_on
	wrmsr
	mov rdx, r9
	mov rcx, r10
LABEL workload_calling
	call r8
LABEL workload_returned
	mov r9, rax
	mov eax, ebx
	mov rdx, rbx
	shr rdx, 32
	mov ecx, ebp
LABEL workload_switch_off
	wrmsr
	mov rax, r9
	pop rcx
	pop rbp
	pop rbx
	ret

; void repeat_run(const struct workload *inner, u64 count, u64 stride)
FUNCTION repeat_run
	push rbx
	push rbp
	push rdx
	mov rbx, rdi
	mov rbp, rsi
LABEL repeat_again
	mfence ; paces the run, so that no unit's internal buffer overflows
	mov rdi, [rbx + workload.arg]
	mov rsi, [rbx + workload.arg + 8]
	mov rdx, [rbx + workload.arg + 16]
	mov rcx, [rbx + workload.arg + 24]
LABEL repeat_calling
	call [rbx + workload.code]
LABEL repeat_returned
	add rbx, [rsp]
	dec rbp
LABEL repeat_test
	jnz repeat_again
LABEL repeat_done
	pop rcx
	pop rbp
	pop rbx
LABEL repeat_ret
	ret

; void wrmsr_run(u32 msr, u64 value)
FUNCTION wrmsr_run
	mov ecx, edi
	mov eax, esi
	mov rdx, rsi
	shr rdx, 32
LABEL wrmsr_at
	wrmsr
	ret

; void rdmsr_run(u32 msr, u64 *value)
FUNCTION rdmsr_run
	mov ecx, edi
	lfence
LABEL rdmsr_at
	rdmsr
	lfence
	mov [rsi], eax
	mov [rsi + 4], edx
LABEL rdmsr_ret
	ret

; An interrupt can come anywhere, so only CR2 is free to say where. It sends no EOI.
FUNCTION interruption_handler
	push rax
	mov rax, [rsp + 8]
	mov cr2, rax
	pop rax
LABEL interruption_iret
	iretq
