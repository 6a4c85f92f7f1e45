; Builds the table of what a workload does (struct op_row), beside the code that does it.

; As enum op_kind.
%assign op_number 0
%macro OP_NAMES 1-*
%rep %0
OP_%1 equ op_number
%assign op_number op_number + 1
%rotate 1
%endrep
%endmacro
OP_NAMES NOT_TAKEN, TAKEN, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, FAR, IRET, INT, \
	EXCEPTION, INTERRUPT, SET_IF, MOV_CR3, WRMSR, RDMSR, PTWRITE, SLEEP, XSAVES, XRSTORS, LOAD, \
	STORE, KINDS

RETURN_FORGED equ 2

; As enum mode_change in workload.c. An INT or exception always enters ring 0 and clears IF.
TO_RING0 equ 1
TO_RING3 equ 2
CLEAR_IF equ 3
SET_IF equ 4
RESTORE_IF equ 5 ; to what it was before the last INT or exception
TO_32BIT equ 6
TO_64BIT equ 7

; In place of a label: the address in the workload's first argument.
%define ARGUMENT $

; ROW kind, at, to, detail, change, operand. Rows are in the order of execution. The operand is,
; for PTWRITE, an offset from the first argument; for MOV_CR3, the number of an argument; and for
; WRMSR, 1 for `on` and 0 for `off` of the struct msr_switch that the first argument points to.
%macro ROW 3-6 0, 0, 0
[section .rodata]
	dd %2 - $
	dd %3 - $
	db OP_%1, %4, %6, %5
__?SECT?__
%endmacro

; WORKLOAD name ... END_WORKLOAD: a function and name_table.
%macro WORKLOAD 1
[section .rodata]
	align 4
LABEL %1_table
__?SECT?__
FUNCTION %1
%endmacro

%macro END_WORKLOAD 0
%%at:	ret
	ROW KINDS, %%at, %%at
%endmacro

; STEP {instruction}, kind, detail, change, operand: one that goes on at the next instruction.
%macro STEP 2-5 0, 0, 0
%%at:	%1
%%to:	ROW %2, %%at, %%to, %3, %4, %5
%endmacro

; TAKEN jcc and NOT_TAKEN jcc: the flags must be such.
%macro TAKEN 1
%%at:	%1 %%to
	ud2
%%to:	ROW TAKEN, %%at, %%to
%endmacro

%macro NOT_TAKEN 1
%%at:	%1 %%at
%%to:	ROW NOT_TAKEN, %%at, %%to
%endmacro
