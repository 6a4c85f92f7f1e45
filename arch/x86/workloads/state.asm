; The workloads of workloads.h that read or change processor state.
%include "arch/x86/asm.inc"

MSR_RTIT_CTL equ 0x570
XSTATE_PT equ 1 << 8

; NOT_TAKEN label
%macro NOT_TAKEN 1
	cmp eax, eax
LABEL %1
%%self:	jne short %%self
%endmacro

FUNCTION switch_cr3
	NOT_TAKEN switch_cr3_before
	mov cr3, rdi
LABEL switch_cr3_away
	NOT_TAKEN switch_cr3_between
	mov cr3, rsi
LABEL switch_cr3_back
	NOT_TAKEN switch_cr3_after
	ret

; XSTATE name, instruction: fault_t name(void *area)
%macro XSTATE 2
FUNCTION %1
	mov eax, XSTATE_PT
	xor edx, edx
LABEL %1_at
%%at:
	%2 [rdi]
LABEL %1_next
	xor eax, eax
LABEL %1_ret
%%resume:
	ret
	FIXUP %%at, %%resume
%endmacro

XSTATE save_pt_state, xsaves64
XSTATE restore_pt_state, xrstors64

FUNCTION resume_pt_state
	call restore_pt_state
LABEL resume_pt_state_back
	mov edi, eax
	mov eax, esi
	mov rdx, rsi
	shr rdx, 32
	mov ecx, MSR_RTIT_CTL
LABEL resume_pt_state_wrmsr
	wrmsr
	mov eax, edi
	ret
