; The workloads of branches.h that pass every kind of branch and event once.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/table.inc"

RFLAGS_TF equ 0x100
RFLAGS_IF equ 0x200

; AIM points R11 a little further on, past the LEAP or TRAP that must follow.
%macro AIM 0
%push
	lea r11, [%$to]
%endmacro

; LEAP {instruction}, kind, detail, change: one that goes where R11 points.
%macro LEAP 2-4 0, 0
%%at:	%1
	ud2
%$to:	ROW %2, %%at, %$to, %3, %4
%pop
%endmacro

; HANDLED kind, vector, saved RIP: the rows of a way through a handler, which resumes at R11.
%macro HANDLED 3
%if %2 == 13 || %2 == 14
	ROW %1, %3, resume_after_code, %2
%else
	ROW %1, %3, resume, %2
%endif
%$to:	ROW IRET, resume_iret, %$to, 0, RESTORE_IF
%pop
%endmacro

; TRAP {instruction}, kind, vector
%macro TRAP 3
%%at:	%1
	ud2
	HANDLED %2, %3, %%at
%endmacro

; FLAGS value: sets the arithmetic flags.
%macro FLAGS 1
	pushfq
	and qword [rsp], ~0x8d5
	or qword [rsp], %1
	popfq
%endmacro

; CONDITION code, flags that meet it, flags that do not
%macro CONDITION 3
	FLAGS %2
	TAKEN j%+1
	NOT_TAKEN j%-1
	FLAGS %3
	NOT_TAKEN j%+1
	TAKEN j%-1
%endmacro

WORKLOAD near_branches
	CONDITION o, 0x800, 0
	CONDITION c, 1, 0
	CONDITION z, 0x40, 0
	CONDITION be, 1, 0x80
	CONDITION s, 0x80, 0
	CONDITION p, 4, 0
	CONDITION l, 0x80, 0x880
	CONDITION le, 0x800, 0
	mov ecx, 6
	FLAGS 0x40
	NOT_TAKEN jrcxz
	TAKEN loope
	NOT_TAKEN loopne
	FLAGS 0
	TAKEN loopne
	NOT_TAKEN loope
	TAKEN loop
	NOT_TAKEN loop
	TAKEN jrcxz
	bts rcx, 32
	TAKEN jecxz
	NOT_TAKEN jrcxz

	; No packet comes of a repeated instruction, a conditional move or a direct jump.
	push rax
	mov rdi, rsp
	mov ecx, 8
	rep stosb
	cmovz eax, ecx
	pop rax
	STEP {jmp short $ + 2}, JUMP
	STEP {jmp near $ + 5}, JUMP

	; A CALL to the next instruction is none, but an indirect jump there is reported.
	STEP {call $ + 5}, CALL
	pop rax
	AIM
%$at:	jmp r11
%$to:	ROW INDIRECT_JUMP, %$at, %$to
%pop

.call:	call .leaf
.back:	ROW CALL, .call, .leaf
	ROW RETURN, .leaf, .back
	lea rax, [.popper]
	push rax
.call2:	call [rsp]
.back2:	ROW INDIRECT_CALL, .call2, .popper
	ROW RETURN, .popper, .back2

	; A callee that moves its return address, and a RET with no CALL at all.
.call3:	call .skipper
	ud2
.back3:	ROW CALL, .call3, .skipper
	ROW RETURN, .skipping, .back3, RETURN_FORGED
	AIM
	push r11
	LEAP ret, RETURN, RETURN_FORGED
	END_WORKLOAD
.leaf:	ret
.popper:
	ret 8
.skipper:
	add qword [rsp], 2
.skipping:
	ret

; A RET to where a CALL of length zero would return. No return stack holds that address.
WORKLOAD zero_length_call
	xor ecx, ecx
	STEP {call $ + 5}, CALL
.again:	jnz .done
.first:	ROW NOT_TAKEN, .again, .first
	inc ecx
.back:	ret
	ROW RETURN, .back, .again, RETURN_FORGED
.done:	ROW TAKEN, .again, .done
	END_WORKLOAD

; FAR_POINTER segment: leaves R11 and the segment at RSP.
%macro FAR_POINTER 1
	mov eax, %1
	push rax
	push r11
%endmacro

; IRET_FRAME stack segment, code segment, flags: to go on at R11 with this RSP.
%macro IRET_FRAME 3
	mov rcx, rsp
	mov eax, %1
	push rax
	push rcx
	push %3
	FAR_POINTER %2
%endmacro

WORKLOAD far_branches_run
	mov r8d, cs
	mov r9d, ss
	AIM
	FAR_POINTER SELECTOR_CODE
	LEAP {jmp far qword [rsp]}, FAR
	add rsp, 16
	lea r11, [.callee]
	FAR_POINTER r8d
.call:	call far qword [rsp]
.back:	ROW FAR, .call, .callee
	ROW FAR, .callee, .back
	add rsp, 16

	; To ring 3 and back.
	pushfq
	pop r11
	lea rcx, [.user]
.leave:	o64 sysret
.callee:
	o64 retf
.user:	ROW FAR, .leave, .user, 0, TO_RING3
	cmp eax, eax
	TAKEN jz
.enter:	syscall
	ud2
LABEL far_branches_syscall
	ROW FAR, .enter, far_branches_syscall, 0, TO_RING0
	mov r10, r11
	AIM
	IRET_FRAME r9d, r8d, r10
	LEAP iretq, IRET
	END_WORKLOAD

; The arguments are room for a far pointer, and the base of the 32-bit code segment.
; 32-bit code can lose the top halves of registers.
WORKLOAD code32_run
	push rbx
	push rbp
	mov r8, rsp
	mov eax, SELECTOR_DATA ; 64-bit code may have had a null SS, or one with no limit
	mov ss, eax
	lea r11, [.narrow]
	sub r11, rsi
	FAR_POINTER SELECTOR_CODE
	lea rdx, [.wide]
	mov [rdi], edx
	mov [rdi + 4], cs
.leave:	o64 retf
.narrow:
	ROW FAR, .leave, .narrow, 0, TO_32BIT
bits 32
	cmp eax, eax
	TAKEN jz
.enter:	jmp far [ss:edi]
bits 64
.wide:	ROW FAR, .enter, .wide, 0, TO_64BIT
	mov rsp, r8
	pop rbp
	pop rbx
	END_WORKLOAD

; Handlers that resume at R11, with TF clear.
FUNCTION resume_after_code
	add rsp, 8
resume:
	mov [rsp], r11
	and qword [rsp + 16], ~RFLAGS_TF
resume_iret:
	iretq

; The argument is an address that is not mapped.
WORKLOAD exceptions_run
	xor ecx, ecx
	AIM
	TRAP {div ecx}, EXCEPTION, 0
	AIM
	TRAP {ud2}, EXCEPTION, 6
	bts rcx, 63
	AIM
	TRAP {mov eax, [rcx]}, EXCEPTION, 13
	TAKEN jecxz ; leaves a TNT bit for the next FUP to flush
	AIM
	TRAP {mov eax, [rdi]}, EXCEPTION, 14
	AIM
	TRAP {mov [rdi], eax}, EXCEPTION, 14
	AIM
.fetch:	jmp rdi
	ROW INDIRECT_JUMP, .fetch, ARGUMENT
	HANDLED EXCEPTION, 14, ARGUMENT
	AIM
	TRAP {int3}, INT, 3
	NOT_TAKEN jrcxz
	AIM
	TRAP {int VECTOR_SOFTWARE}, INT, VECTOR_SOFTWARE

	; A single step traps after the NOP, so its FUP holds the next address.
	AIM
	pushfq
	or qword [rsp], RFLAGS_TF
	popfq
	nop
	TRAP {ud2}, EXCEPTION, 1
	END_WORKLOAD

WORKLOAD if_changes
	pushfq
	pop r8
	lea r9, [r8 + RFLAGS_IF]
	STEP cli, SET_IF, 0, CLEAR_IF
	STEP sti, SET_IF, 0, SET_IF
	nop
	nop
	STEP sti, SET_IF, 0, SET_IF
	nop
	STEP cli, SET_IF, 0, CLEAR_IF
	push r9
	STEP popfq, SET_IF, 0, SET_IF
	push r9
	STEP popfq, SET_IF, 0, SET_IF
	push r8
	STEP popfq, SET_IF, 0, CLEAR_IF
	AIM
	IRET_FRAME ss, cs, r9
	LEAP iretq, IRET, 0, SET_IF
	AIM
	IRET_FRAME ss, cs, r9
	LEAP iretq, IRET, 0, SET_IF
	AIM
	IRET_FRAME ss, cs, r8
	LEAP iretq, IRET, 0, CLEAR_IF
	END_WORKLOAD

; SWITCH on: writes `on` (1) or `off` (0) of the struct msr_switch at RDI.
%macro SWITCH 1
	mov ecx, [rdi]
	mov eax, [rdi + 16 - 8 * %1]
	mov edx, [rdi + 20 - 8 * %1]
	STEP wrmsr, WRMSR, 0, 0, %1
%endmacro

WORKLOAD off_and_on
	SWITCH 0
	SWITCH 1

	; Branches just before a unit is turned off, and some while it is off.
	cmp eax, eax
	TAKEN jz
	NOT_TAKEN jnz
	SWITCH 0
	cmp eax, eax
%rep 4
	TAKEN jz
	NOT_TAKEN jnz
%endrep

	; A RET whose CALL came while it was off, and one whose CALL came before that.
.call:	call .inside
.back:	call .across
.back2:	jmp .done
.inside:
	ROW CALL, .call, .inside
	SWITCH 1
.out:	ret
	ROW RETURN, .out, .back
	ROW CALL, .back, .across
.across:
	SWITCH 0
	SWITCH 1
.out2:	ret
	ROW RETURN, .out2, .back2
	ROW JUMP, .back2, .done
.done:	END_WORKLOAD

WORKLOAD cr3_switch
	cmp eax, eax
	NOT_TAKEN jne
	STEP {mov cr3, rdi}, MOV_CR3, 0, 0, 0
	cmp eax, eax
	NOT_TAKEN jne
	STEP {mov cr3, rsi}, MOV_CR3, 0, 0, 1
	cmp eax, eax
	NOT_TAKEN jne
	END_WORKLOAD

; XSTATE name, instruction, kind: fault_t name(void *area, u32 components)
%macro XSTATE 3
WORKLOAD %1
	mov eax, esi
	xor edx, edx
%%at:	STEP {%2 [rdi]}, %3, 0, 0, 1
	xor eax, eax
%%resume:
	END_WORKLOAD
	FIXUP %%at, %%resume
%endmacro

XSTATE state_save, xsaves64, XSAVES
XSTATE state_restore, xrstors64, XRSTORS

FUNCTION recursion_run
	sub rdi, 1
LABEL recursion_test
	jc recursion_return
LABEL recursion_call
	call recursion_run
LABEL recursion_return
	ret
