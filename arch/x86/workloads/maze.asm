; The maze: corridors of conditional branches that a script steers through. maze.h describes the
; script and the tables that say where each branch is.
%include "arch/x86/asm.inc"

CORRIDORS equ 8
GATES equ 48
DOORS equ 32
DOOR_SHIFT equ 55

%macro DATUM 1
[section .rodata]
	dw %1
__?SECT?__
%endmacro

%macro SPOT 1
	DATUM %1 - maze_run
%endmacro

; GATE kind: shifts RAX left, and branches if the bit that leaves it is 1. The kinds differ
; in opcode, flag and length, and in whether the taken path is the longer one.
%macro GATE 1
%assign plain 2
%if %1 == 0
%assign plain 1
	add rax, rax
%%at:	jc short %%to
%elif %1 == 1
	test rax, rax
	lea rax, [rax + rax]
%%at:	js near %%to
%elif %1 == 2
	add rax, rax
	sbb ecx, ecx
%%at:	jnz short %%to
%elif %1 == 3
	add rax, rax
	cmc
%%at:	jnc near %%to
%elif %1 == 4
	test rax, rax
	lea rax, [rax + rax]
%%at:	jl short %%to
%elif %1 == 5
%assign plain 3
	add rax, rax
	sbb ecx, ecx
	inc ecx
%%at:	jrcxz %%to
%else
%assign plain 3
	add rax, rax
	sbb ecx, ecx
	inc ecx
%%at:	loop %%to
%endif
%%past:	nop
%%to:
	SPOT %%at
	SPOT %%past
	SPOT %%to
	DATUM plain
%endmacro

; FORK target: a gate whose two paths do not meet again.
%macro FORK 1
	add rax, rax
%%at:	jc short %1
%%past:
	SPOT %%at
	SPOT %%past
	SPOT %1
	DATUM 1
%endmacro

; Takes the next step: its door in RDX and at [RSI], its bits at the top of RAX.
%macro NEXT_STEP 0
	mov rax, [rdi]
	add rdi, 8
	movzx ecx, word [rdi - 2]
	shr ecx, DOOR_SHIFT - 48
	movzx edx, word [r8 + 2 * rcx]
	add rdx, r9
	mov [rsi], rdx
	and ecx, DOORS - 1
	add ecx, 64 - GATES - 2
	shl rax, cl
%endmacro

%macro CORRIDOR 1
%assign gate 0
%rep GATES
door_%1_%[gate]:
	; JRCXZ and LOOP are slow, so each corridor has one of each.
%if gate == GATES - 2 - %1
	GATE 5
%elif gate == GATES - 12 - %1
	GATE 6
%else
	GATE (gate * (%1 + 3) + gate / 5 + %1) % 5
%endif
%assign gate gate + 1
%endrep
	FORK %%upper
	FORK %%call
	NEXT_STEP
%%jump:	jmp rdx
%%call:	NEXT_STEP
%%calling:
%if %1 & 1
	call rdx
%else
	call [rsi]
%endif
%%called:
	jmp rdx
%%upper:
	FORK %%return
	NEXT_STEP
%%nesting:
	call %%nest
%%nested:
	jmp [rsi]
%%nest:	jmp [rsi]
%%return:
	NEXT_STEP
%%returning:
%if %1 & 1
	ret
%else
	ret 0
%endif
	SPOT %%jump
	SPOT %%calling
	SPOT %%nesting
	SPOT %%returning
	SPOT %%called
	SPOT %%nested
	SPOT %%nest
%endmacro

section .rodata
	align 2
LABEL maze_corridors
section .text

; void maze_run(const u64 *script)
FUNCTION maze_run
	lea r8, [maze_doors]
	lea r9, [maze_run]
	push rax
	mov rsi, rsp
	NEXT_STEP
LABEL maze_entering
	jmp rdx
LABEL maze_exit
	pop rax
LABEL maze_leaving
	ret

%assign corridor 0
%rep CORRIDORS
	CORRIDOR %[corridor]
%assign corridor corridor + 1
%endrep
LABEL maze_end

section .rodata
LABEL maze_doors
%assign corridor 0
%rep CORRIDORS
%assign gate 0
%rep DOORS
	dw door_%[corridor]_%[gate] - maze_run
%assign gate gate + 1
%endrep
%assign corridor corridor + 1
%endrep
	dw maze_exit - maze_run
