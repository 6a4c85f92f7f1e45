; The ways to sleep of sleep.h. None has a branch before its RET.
%include "arch/x86/asm.inc"

struc request
	.line: resq 1
	.signal: resq 1
	.ticket: resq 1
	.deadline: resq 1
	.hint: resd 1
	.extensions: resd 1
	.resume: resq 1
	.interrupted_at: resq 1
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

; SLEEPER name, sets IF ... SLEEP instruction ... WAKE: a routine and its struct sleeper.
%macro SLEEPER 2
%push sleeper
[section .data.rel.ro progbits alloc noexec write align=8]
	global %1:data hidden
%1:	dq %$routine, %$at, %$next, %$ret, %2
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

SLEEPER sleep_mwait_masked, 0
	PREPARE_MWAIT
	SLEEP mwait
	WAKE

; STI holds interrupts off for one more instruction, so none slips in ahead of the sleep.
SLEEPER sleep_mwait, 1
	PREPARE_MWAIT
	sti
	SLEEP mwait
	cli
	WAKE

SLEEPER sleep_hlt, 1
	STAMP request.began_at
	sti
	SLEEP hlt
	cli
	WAKE

SLEEPER sleep_tpause, 0
	PREPARE_DEADLINE
	SLEEP db 0x66, 0x0f, 0xae, 0xf6 ; tpause esi
	WAKE

SLEEPER sleep_umwait, 0
	mov rax, [rdi + request.line]
	db 0xf3, 0x0f, 0xae, 0xf0 ; umonitor rax
	SIGNAL
	PREPARE_DEADLINE
	SLEEP db 0xf2, 0x0f, 0xae, 0xf6 ; umwait esi
	WAKE

; After an NMI or SMI just behind the STI, the interrupt can come ahead of the sleep, which nothing
; would then end. So the handler always resumes after the sleep.
FUNCTION sleep_handler
	pop qword [rdi + request.interrupted_at]
	push qword [rdi + request.resume]
LABEL sleep_handler_iret
	iretq
