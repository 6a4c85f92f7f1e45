; Single instructions and switches that C cannot express.
%include "arch/x86/asm.inc"

CR4_CET_FRED equ 1 << 23 | 1 << 32

; void call_on_stack(u32 argument, void (*function)(u32), void *top)
;
; Shadow stacks would refuse the workloads' forged returns, and FRED would bypass our IDT, so both
; are off meanwhile. They come back at the same depth of calls, where the shadow stack still fits.
FUNCTION call_on_stack
	push rbp
	push rbx
	mov rbp, rsp
	mov rsp, rdx
	mov rax, cr4
	mov rbx, CR4_CET_FRED
	and rbx, rax
	jz .call
	xor rax, rbx
	mov cr4, rax
.call:	call rsi
	test rbx, rbx
	jz .done
	mov rax, cr4
	or rax, rbx
	mov cr4, rax
.done:	mov rsp, rbp
	pop rbx
	pop rbp
	ret

; fault_t rdmsr_guarded(u32 msr, u64 *value)
FUNCTION rdmsr_guarded
	mov ecx, edi
	mov qword [rsi], 0
.read:	rdmsr
	mov [rsi], eax
	mov [rsi + 4], edx
	xor eax, eax
.done:	ret
	FIXUP .read, .done

; fault_t rdpmc_guarded(u32 index, u64 *value)
FUNCTION rdpmc_guarded
	mov ecx, edi
	mov qword [rsi], 0
.read:	rdpmc
	mov [rsi], eax
	mov [rsi + 4], edx
	xor eax, eax
.done:	ret
	FIXUP .read, .done

; fault_t wrmsr_guarded(u32 msr, u64 value)
FUNCTION wrmsr_guarded
	mov ecx, edi
	mov eax, esi
	mov rdx, rsi
	shr rdx, 32
.write:	wrmsr
	xor eax, eax
.done:	ret
	FIXUP .write, .done
