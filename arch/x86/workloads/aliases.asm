; The walk of aliases.h. It lies within one page, so it can run at any alias of that page.
%include "arch/x86/asm.inc"

%macro NEXT_ADDRESS 0
	mov rax, [rdi]
	add rdi, 8
%endmacro

; void aliases_run(const u64 *addresses)
	align 64
LABEL aliases_call
	call aliases_callee
LABEL aliases_run
	mfence ; paces the run, so that no unit's internal buffer overflows
	NEXT_ADDRESS
LABEL aliases_jump
	jmp rax
LABEL aliases_callee
	NEXT_ADDRESS
	mov [rsp], rax
LABEL aliases_return
	ret
LABEL aliases_done
	ret
