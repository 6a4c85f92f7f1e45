; Into ring 3 and back, and the segment registers.
%include "arch/x86/asm.inc"

FRAME_RSP equ 24 ; in what an interrupt pushes

; u64 usermode_call(const struct user_call *call)
FUNCTION usermode_call
	pushfq
	mov rax, rsp
	push SELECTOR_USER_DATA
	push rax
	pushfq
	push SELECTOR_USER_CODE
	lea rax, [usermode_start]
	push rax
	mov rax, [rdi]
	mov rsi, [rdi + 16]
	mov rdx, [rdi + 24]
	mov rcx, [rdi + 32]
	mov rdi, [rdi + 8]
LABEL usermode_iret
	iretq
LABEL usermode_start
	call rax
LABEL usermode_int
	int VECTOR_USER_RETURN
	ud2
LABEL usermode_back
	mov rsp, [rsp + FRAME_RSP]
	mov ecx, SELECTOR_DATA
	mov ss, ecx
	popfq
LABEL usermode_ret
	ret

; void selectors_save(struct selectors *selectors)
FUNCTION selectors_save
	mov [rdi], cs
	mov [rdi + 2], ss
	mov [rdi + 4], ds
	mov [rdi + 6], es
	mov [rdi + 8], fs
	mov [rdi + 10], gs
	str [rdi + 12]
	ret

; A platform may hold a selector from before 64-bit mode, which its GDT no longer allows: U-Boot's
; FS is one. Null does as well, since only the bases matter and those are put back by MSR.
%macro LOAD_OR_NULL 2
%%load:	mov %1, %2
	jmp %%done
%%null:	xor eax, eax
	mov %1, eax
%%done:
	FIXUP %%load, %%null
%endmacro

; void selectors_load(const struct selectors *selectors)
FUNCTION selectors_load
	LOAD_OR_NULL ss, [rdi + 2]
	LOAD_OR_NULL ds, [rdi + 4]
	LOAD_OR_NULL es, [rdi + 6]
	LOAD_OR_NULL fs, [rdi + 8]
	LOAD_OR_NULL gs, [rdi + 10]
	pop rcx
	movzx eax, word [rdi]
	push rax
	push rcx
	retfq
