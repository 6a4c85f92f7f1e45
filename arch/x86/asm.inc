; Included first by every assembly file. Calls follow System V, with no red zone.

bits 64
default rel

section .note.GNU-stack noalloc noexec nowrite progbits
section .fixups progbits alloc noexec nowrite align=4
section .text

; As in usermode.h and trap.h.
SELECTOR_CODE equ 0x400
SELECTOR_DATA equ 0x408
SELECTOR_USER_DATA equ 0x413
SELECTOR_USER_CODE equ 0x41b
VECTOR_SOFTWARE equ 0xe0
VECTOR_USER_RETURN equ 0xef

; A routine that C can call.
%macro FUNCTION 1
	align 16
	global %1:function hidden
%1:
%endmacro

; An address that C can name as `extern const u8 name[]`. It starts no new scope for .local labels.
%macro LABEL 1
	global %1:function hidden
%1 equ $
%endmacro

; FIXUP at, resume: an exception whose saved RIP is `at` goes on at `resume`, its fault_t in RAX.
%macro FIXUP 2
[section .fixups]
	dd %1 - $
	dd %2 - $
__?SECT?__
%endmacro

; EACH instruction, operand, ...: the instruction once for each operand.
%macro EACH 2-*
%define %%instruction %1
%rep %0 - 1
%rotate 1
	%%instruction %1
%endrep
%endmacro
