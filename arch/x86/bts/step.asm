; Calls a workload with RFLAGS.TF set.
%include "arch/x86/asm.inc"

RFLAGS_TF equ 0x100

; void stepped_run(const struct workload *inner). The first step ends after the CALL.
FUNCTION stepped_run
	mov rax, [rdi]
	mov rsi, [rdi + 16]
	mov rdi, [rdi + 8]
	pushfq
	or qword [rsp], RFLAGS_TF
	popfq
	call rax
LABEL stepped_returned
	pushfq
	and qword [rsp], ~RFLAGS_TF
	popfq
	ret
