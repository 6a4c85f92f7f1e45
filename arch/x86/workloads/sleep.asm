; The ways to sleep of workloads.h. None has a branch before its RET.
%include "arch/x86/asm.inc"

struc request
	.line: resq 1
	.signal: resq 1
	.ticket: resq 1
	.deadline: resq 1
	.hint: resd 1
	.extensions: resd 1
	.interrupts: resd 2
	.began_at: resq 1
	.woke_at: resq 1
	.line_at_wake: resq 1
endstruc

; STAMP field
%macro STAMP 1
	lfence
	rdtsc
	mov [rdi + %1], eax
	mov [rdi + %1 + 4], edx
%endmacro

%macro SIGNAL 0
	mov rax, [rdi + request.signal]
	mov rcx, [rdi + request.ticket]
	mov [rax], rcx
%endmacro

%macro PREPARE_MWAIT 0
	mov rax, [rdi + request.line]
	xor ecx, ecx
	xor edx, edx
	monitor
	SIGNAL
	STAMP request.began_at
	mov eax, [rdi + request.hint]
	mov ecx, [rdi + request.extensions]
%endmacro

%macro PREPARE_DEADLINE 0
	STAMP request.began_at
	mov eax, [rdi + request.deadline]
	mov edx, [rdi + request.deadline + 4]
	mov esi, [rdi + request.extensions]
%endmacro

; SLEEPER name ... SLEEP instruction ... WAKE: a routine and its struct sleeper.
%macro SLEEPER 1
%push sleeper
[section .data.rel.ro progbits alloc noexec write align=8]
	global %1:data hidden
%1:	dq %$routine, %$at, %$next, %$ret
__?SECT?__
	align 16
%$routine:
%endmacro

%macro SLEEP 1+
%$at:	%1
%$next:
%endmacro

%macro WAKE 0
	mov rax, [rdi + request.line]
	mov rax, [rax]
	mov [rdi + request.line_at_wake], rax
	STAMP request.woke_at
%$ret:	ret
%pop
%endmacro

SLEEPER sleep_mwait_masked
	PREPARE_MWAIT
	SLEEP mwait
	WAKE

; STI holds interrupts off for one more instruction, so none slips in ahead of the sleep.
SLEEPER sleep_mwait
	PREPARE_MWAIT
	sti
	SLEEP mwait
	cli
	WAKE

SLEEPER sleep_hlt
	STAMP request.began_at
	sti
	SLEEP hlt
	cli
	WAKE

SLEEPER sleep_tpause
	PREPARE_DEADLINE
	SLEEP db 0x66, 0x0f, 0xae, 0xf6 ; tpause esi
	WAKE

SLEEPER sleep_umwait
	mov rax, [rdi + request.line]
	db 0xf3, 0x0f, 0xae, 0xf0 ; umonitor rax
	SIGNAL
	PREPARE_DEADLINE
	SLEEP db 0xf2, 0x0f, 0xae, 0xf6 ; umwait esi
	WAKE

FUNCTION sleep_handler
	inc dword [rdi + request.interrupts]
LABEL sleep_handler_iret
	iretq
