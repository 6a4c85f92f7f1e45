; The workloads of route.h.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/ptwrite.inc"

; As enum turn_kind.
%assign kind 0
%macro KINDS 1-*
%rep %0
TURN_%1 equ kind
%assign kind kind + 1
%rotate 1
%endrep
%endmacro
KINDS END, NOT_TAKEN, TAKEN, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, FORGED_RETURN, \
	MODE, EXCEPTION, SOFTWARE, BAD_FETCH, FLAG, IRET, DISABLE, ENABLE

MSR_RTIT_CTL equ 0x570
RFLAGS_TF equ 0x100
RFLAGS_IF equ 0x200
MODE_EXEC_64 equ 1
MODE_EXEC_32 equ 2

; ROW kind, at, to, detail: a struct turn. Rows are in the order of execution.
%macro ROW 3-4 0
[section .rodata]
	dd %2 - $
	dd %3 - $
	dw TURN_%1, %4
__?SECT?__
%endmacro

%macro ROUTE 1
[section .rodata]
	align 4
LABEL %1_turns
__?SECT?__
FUNCTION %1
%endmacro

%macro END_ROUTE 0
%%at:	ret
	ROW END, %%at, %%at
%endmacro

; TURN kind, detail, instruction: one that goes on at the next instruction, one way or another.
%macro TURN 3+
%%at:	%3
%%to:	ROW %1, %%at, %%to, %2
%endmacro

; LEAP kind, detail, instruction: one that goes where R11 points, which is a little further on.
%macro LEAP 3+
%%at:	%3
	ud2
%$to:	ROW %1, %%at, %$to, %2
%pop
%endmacro

%macro AIM 0
%push
	lea r11, [%$to]
%endmacro

%macro TAKEN 1
%%at:	%1 %%to
	ud2
%%to:	ROW TAKEN, %%at, %%to
%endmacro

%macro NOT_TAKEN 1
%%at:	%1 %%at
%%to:	ROW NOT_TAKEN, %%at, %%to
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

ROUTE route_near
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
	TURN JUMP, 0, jmp short $ + 2
	TURN JUMP, 0, jmp near $ + 5

	; A CALL to the next instruction is none, but an indirect jump there is reported.
	TURN JUMP, 0, call $ + 5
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
	ROW FORGED_RETURN, .skipping, .back3
	AIM
	push r11
	LEAP FORGED_RETURN, 0, ret
	END_ROUTE
.leaf:	ret
.popper:
	ret 8
.skipper:
	add qword [rsp], 2
.skipping:
	ret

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

ROUTE route_far
	mov r8d, cs
	mov r9d, ss
	AIM
	FAR_POINTER SELECTOR_CODE
	LEAP INDIRECT_JUMP, 0, jmp far qword [rsp]
	add rsp, 16
	lea r11, [.callee]
	FAR_POINTER r8d
.call:	call far qword [rsp]
.back:	ROW INDIRECT_JUMP, .call, .callee
	ROW INDIRECT_JUMP, .callee, .back
	add rsp, 16

	; To ring 3 and back.
	pushfq
	pop r11
	lea rcx, [.user]
.leave:	o64 sysret
.callee:
	o64 retf
.user:	ROW INDIRECT_JUMP, .leave, .user
	cmp eax, eax
	TAKEN jz
.enter:	syscall
	ud2
LABEL route_syscall
	ROW INDIRECT_JUMP, .enter, route_syscall
	mov r10, r11
	AIM
	IRET_FRAME r9d, r8d, r10
	LEAP IRET, 0, iretq
	END_ROUTE

; 32-bit code can lose the top halves of the first eight registers.
ROUTE route_32bit
	push rbx
	push rbp
	mov r8, rsp
	mov eax, SELECTOR_DATA ; 64-bit code may have had a null SS, or one with no limit
	mov ss, eax
	lea r11, [.narrow]
	FAR_POINTER SELECTOR_CODE
	lea rdx, [.wide]
	add rdi, 8
	mov [rdi], edx
	mov [rdi + 4], cs
.leave:	o64 retf
.narrow:
	ROW MODE, .leave, .narrow, MODE_EXEC_32
bits 32
	cmp eax, eax
	TAKEN jz
.enter:	jmp far [ss:edi]
bits 64
.wide:	ROW MODE, .enter, .wide, MODE_EXEC_64
	mov rsp, r8
	pop rbp
	pop rbx
	END_ROUTE

; Handlers that resume at R11, with TF clear.
FUNCTION route_handler_with_code
	add rsp, 8
LABEL route_handler
	mov [rsp], r11
	and qword [rsp + 16], ~RFLAGS_TF
LABEL route_handler_iret
	iretq

; An interrupt can come anywhere, so only CR2 is free to say where. It sends no EOI.
FUNCTION route_witness
	push rax
	mov rax, [rsp + 8]
	mov cr2, rax
	pop rax
LABEL route_witness_iret
	iretq

ROUTE route_exceptions
	mov rdi, [rdi]
	xor ecx, ecx
	AIM
	LEAP EXCEPTION, 0, div ecx
	AIM
	LEAP EXCEPTION, 6, ud2
	bts rcx, 63
	AIM
	LEAP EXCEPTION, 13, mov eax, [rcx]
	TAKEN jecxz ; leaves a TNT bit for the next FUP to flush
	AIM
	LEAP EXCEPTION, 14, mov eax, [rdi]
	AIM
	LEAP EXCEPTION, 14, mov [rdi], eax
	AIM
	LEAP BAD_FETCH, 14, jmp rdi
	AIM
	LEAP SOFTWARE, 3, int3
	NOT_TAKEN jrcxz
	AIM
	LEAP SOFTWARE, VECTOR_SOFTWARE, int VECTOR_SOFTWARE

	; A single step traps after the NOP, so its FUP holds the next address.
	AIM
	pushfq
	or qword [rsp], RFLAGS_TF
	popfq
	nop
	LEAP EXCEPTION, 1, ud2
	END_ROUTE

ROUTE route_flags
	pushfq
	pop r8
	lea r9, [r8 + RFLAGS_IF]
	TURN FLAG, 0, cli
	TURN FLAG, 1, sti
	nop
	nop
	TURN FLAG, 1, sti
	nop
	TURN FLAG, 0, cli
	push r9
	TURN FLAG, 1, popfq
	push r9
	TURN FLAG, 1, popfq
	push r8
	TURN FLAG, 0, popfq
	AIM
	IRET_FRAME ss, cs, r9
	LEAP IRET, 1, iretq
	AIM
	IRET_FRAME ss, cs, r9
	LEAP IRET, 1, iretq
	AIM
	IRET_FRAME ss, cs, r8
	LEAP IRET, 0, iretq
	END_ROUTE

; SWITCH kind, TraceEn: R8 holds the rest of IA32_RTIT_CTL.
%macro SWITCH 2
	lea eax, [r8 + %2]
	mov rdx, r8
	shr rdx, 32
	mov ecx, MSR_RTIT_CTL
	TURN %1, 0, wrmsr
%endmacro

ROUTE route_toggle
	mov r8, rcx
	SWITCH DISABLE, 0
	SWITCH ENABLE, 1

	; Bits that are pending at a disable come out, and branches while it lasts do not.
	cmp eax, eax
	TAKEN jz
	NOT_TAKEN jnz
	SWITCH DISABLE, 0
	mov ecx, 9
.unseen:
	loop .unseen
	call .inside

	; A RET whose CALL came before a disable is not compressed.
.back:	cmp eax, eax
.call:	call .across
.back2:	jmp .done
.inside:
	SWITCH ENABLE, 1
.out:	ret
	ROW RETURN, .out, .back
	ROW CALL, .call, .across
.across:
	SWITCH DISABLE, 0
	SWITCH ENABLE, 1
.out2:	ret
	ROW RETURN, .out2, .back2
	ROW JUMP, .back2, .done
.done:	END_ROUTE

FUNCTION route_recursion
	mov rdi, [rdi]
LABEL recursion_top
	sub rdi, 1
LABEL recursion_test
	jc recursion_return
LABEL recursion_call
	call recursion_top
LABEL recursion_return
	ret

; The multiplications space the packets out, since a PTWRITE in every cycle overflows real parts.
FUNCTION route_burst
	mov rcx, [rdi + 8]
	mov rdi, [rdi]
LABEL burst_top
	mov rax, [rdi]
LABEL burst_wide
	PTWRITE_REGISTER 0, 8
LABEL burst_narrow
	PTWRITE_MEMORY 0, 4
%rep 12
	imul rcx, rcx, 1
%endrep
	add rdi, 8
	dec rcx
LABEL burst_test
	jnz burst_top
LABEL burst_return
	ret
