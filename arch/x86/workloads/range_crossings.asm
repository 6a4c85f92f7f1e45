; In and out of one stretch of code by every kind of branch; see branches.h.
; The source is in the order of execution, and the two sections pull it apart.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/table.inc"

%define INSIDE .text.crossings_inside
%define OUTSIDE .text.crossings_outside
section INSIDE progbits alloc exec nowrite align=16
section OUTSIDE progbits alloc exec nowrite align=16

%assign ints 1 ; the first vector is left to branches.asm, so that both can be in one run

%macro PUSH_ADDRESS 1
	lea rax, [%1]
	push rax
%endmacro

%macro PUSH_SEGMENT 1
	mov eax, %1
	push rax
%endmacro

; BRANCH_TO kind, section: branches to the end of that section. What it pushes is dropped by LEAVE.
%macro BRANCH_TO 2
%assign detail 0
%if OP_%1 == OP_JUMP
%%from:	jmp near %%to
%elif OP_%1 == OP_CALL
%%from:	call %%to
%elif OP_%1 == OP_TAKEN
	cmp eax, eax
%%from:	je near %%to
%elif OP_%1 == OP_INDIRECT_JUMP
	lea rax, [%%to]
%%from:	jmp rax
%elif OP_%1 == OP_INDIRECT_CALL
	lea rax, [%%to]
%%from:	call rax
%elif OP_%1 == OP_RETURN
	PUSH_ADDRESS %%to
%%from:	ret
%assign detail RETURN_FORGED
%elif OP_%1 == OP_FAR
	PUSH_SEGMENT cs
	PUSH_ADDRESS %%to
%%from:	retfq
%elif OP_%1 == OP_IRET
	PUSH_SEGMENT ss
	push rbp
	pushfq
	PUSH_SEGMENT cs
	PUSH_ADDRESS %%to
%%from:	iretq
%elif OP_%1 == OP_INT
%assign detail VECTOR_SOFTWARE + ints
%%from:	int detail
%assign ints ints + 1
%endif
	int3
	ROW %1, %%from, %%to, detail
section %2
%%to:
%endmacro

; EXCURSION in, out: with a conditional branch on each side, to show which side is traced.
%macro EXCURSION 2
	BRANCH_TO %1, INSIDE
	cmp eax, eax
	NOT_TAKEN jne
	BRANCH_TO %2, OUTSIDE
	BRANCH_TO TAKEN, OUTSIDE
%endmacro

; Calls a lone RET.
%macro VISIT 1
%%from:	call %1
%%back:
	ROW CALL, %%from, %1
	ROW RETURN, %1, %%back
%endmacro

section INSIDE
before_first:
	ret
LABEL crossings_first
	ret

section OUTSIDE
WORKLOAD direct_crossings
	push rbp
	mov rbp, rsp
	EXCURSION JUMP, JUMP
	EXCURSION CALL, CALL
	leave
	END_WORKLOAD

WORKLOAD crossings
	push rbp
	mov rbp, rsp
	EXCURSION TAKEN, TAKEN
	EXCURSION JUMP, INDIRECT_JUMP
	EXCURSION CALL, INDIRECT_CALL
	EXCURSION INDIRECT_JUMP, RETURN
	BRANCH_TO INDIRECT_CALL, INSIDE
	BRANCH_TO INDIRECT_JUMP, INSIDE
LABEL crossings_middle
	BRANCH_TO TAKEN, INSIDE
	BRANCH_TO FAR, OUTSIDE
	EXCURSION RETURN, IRET
	EXCURSION FAR, INT
	EXCURSION IRET, INDIRECT_JUMP
	EXCURSION INT, TAKEN
	VISIT before_first
	VISIT crossings_first
	VISIT crossings_last
	VISIT after_last
	leave
	END_WORKLOAD

section INSIDE
LABEL crossings_last
	ret
after_last:
	ret
