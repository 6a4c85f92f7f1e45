; The tour of workloads.h: in and out of one stretch of code by every kind of branch.
; The source is in the order of execution, and the two sections pull it apart.
%include "arch/x86/asm.inc"

%define INSIDE .text.tour_inside
%define OUTSIDE .text.tour_outside
section INSIDE progbits alloc exec nowrite align=16
section OUTSIDE progbits alloc exec nowrite align=16

; As enum hop_kind.
HOP_JUMP equ 0
HOP_CALL equ 1
HOP_TAKEN equ 2
HOP_NOT_TAKEN equ 3
HOP_INDIRECT_JUMP equ 4
HOP_INDIRECT_CALL equ 5
HOP_RETURN equ 6
HOP_FORGED_RETURN equ 7
HOP_FAR_RETURN equ 8
HOP_IRET equ 9
HOP_INT equ 10
HOP_END equ 11

%assign ints 0

; ROW kind, from, to: a struct hop.
%macro ROW 3
[section .rodata]
	dd %2 - $
	dd %3 - $
	dd %1
__?SECT?__
%endmacro

%macro PUSH_ADDRESS 1
	lea rax, [%1]
	push rax
%endmacro

%macro PUSH_SEGMENT 1
	mov eax, %1
	push rax
%endmacro

; HOP kind, section: branches to the end of that section. What it pushes is dropped by LEAVE.
%macro HOP 2
%if %1 == HOP_JUMP
%%from:	jmp near %%to
%elif %1 == HOP_CALL
%%from:	call %%to
%elif %1 == HOP_TAKEN
	cmp eax, eax
%%from:	je near %%to
%elif %1 == HOP_INDIRECT_JUMP
	lea rax, [%%to]
%%from:	jmp rax
%elif %1 == HOP_INDIRECT_CALL
	lea rax, [%%to]
%%from:	call rax
%elif %1 == HOP_FORGED_RETURN
	PUSH_ADDRESS %%to
%%from:	ret
%elif %1 == HOP_FAR_RETURN
	PUSH_SEGMENT cs
	PUSH_ADDRESS %%to
%%from:	retfq
%elif %1 == HOP_IRET
	PUSH_SEGMENT ss
	push rbp
	pushfq
	PUSH_SEGMENT cs
	PUSH_ADDRESS %%to
%%from:	iretq
%elif %1 == HOP_INT
%%from:	int VECTOR_SOFTWARE + ints
%assign ints ints + 1
%endif
	int3
	ROW %1, %%from, %%to
section %2
%%to:
%endmacro

%macro NOT_TAKEN 0
	cmp eax, eax
%%from:	jne %%from
%%to:
	ROW HOP_NOT_TAKEN, %%from, %%to
%endmacro

; EXCURSION in, out: with a conditional branch on each side, to show which side is traced.
%macro EXCURSION 2
	HOP %1, INSIDE
	NOT_TAKEN
	HOP %2, OUTSIDE
	HOP HOP_TAKEN, OUTSIDE
%endmacro

; Calls a lone RET.
%macro VISIT 1
%%from:	call %1
%%back:
	ROW HOP_CALL, %%from, %1
	ROW HOP_RETURN, %1, %%back
%endmacro

section .rodata
	align 4
LABEL tour_direct_hops

section INSIDE
before_first:
	ret
LABEL tour_first
	ret

section OUTSIDE
FUNCTION tour_direct
	push rbp
	mov rbp, rsp
	EXCURSION HOP_JUMP, HOP_JUMP
	EXCURSION HOP_CALL, HOP_CALL
	leave
direct_end:
	ret
	ROW HOP_END, direct_end, direct_end

section .rodata
LABEL tour_hops

section OUTSIDE
FUNCTION tour
	push rbp
	mov rbp, rsp
	EXCURSION HOP_TAKEN, HOP_TAKEN
	EXCURSION HOP_JUMP, HOP_INDIRECT_JUMP
	EXCURSION HOP_CALL, HOP_INDIRECT_CALL
	EXCURSION HOP_INDIRECT_JUMP, HOP_FORGED_RETURN
	HOP HOP_INDIRECT_CALL, INSIDE
	HOP HOP_INDIRECT_JUMP, INSIDE
LABEL tour_middle
	HOP HOP_TAKEN, INSIDE
	HOP HOP_FAR_RETURN, OUTSIDE
	EXCURSION HOP_FORGED_RETURN, HOP_IRET
	EXCURSION HOP_FAR_RETURN, HOP_INT
	EXCURSION HOP_IRET, HOP_INDIRECT_JUMP
	EXCURSION HOP_INT, HOP_TAKEN
	VISIT before_first
	VISIT tour_first
	VISIT tour_last
	VISIT after_last
	leave
tour_end:
	ret
	ROW HOP_END, tour_end, tour_end

section INSIDE
LABEL tour_last
	ret
after_last:
	ret
