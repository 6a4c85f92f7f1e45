; Single instructions and switches that C cannot express.
%include "arch/x86/asm.inc"

; void call_on_stack(u32 argument, void (*function)(u32), void *top)
FUNCTION call_on_stack
	push rbp
	mov rbp, rsp
	mov rsp, rdx
	call rsi
	leave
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
