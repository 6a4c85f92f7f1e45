; The workload of timed_loop.h.
%include "arch/x86/asm.inc"

; As struct lap and struct timed_loop.
struc lap
.start:	resq 1
.end:	resq 1
.spins:	resq 1
endstruc

struc run
.laps:	resq 1
.ticks:	resq 1
.msrs:	resd 2
.first:	resq 2
.last:	resq 2
endstruc

%macro READ_TSC 0
	lfence
	rdtsc
	shl rdx, 32
	or rax, rdx
%endmacro

%macro READ_MSRS 1
%assign i 0
%rep 2
	mov ecx, [rdi + run.msrs + 4 * i]
	rdmsr
	mov [rdi + %1 + 8 * i], eax
	mov [rdi + %1 + 8 * i + 4], edx
%assign i i + 1
%endrep
%endmacro

; void timed_loop_run(struct timed_loop *loop, struct lap *laps)
FUNCTION timed_loop_run
	READ_MSRS run.first
	mov r8, [rdi + run.laps]
LABEL timed_loop_call
	call timed_loop_lap
LABEL timed_loop_lapped
	add rsi, lap_size
	dec r8
LABEL timed_loop_repeat
	jnz timed_loop_call
LABEL timed_loop_done
	READ_MSRS run.last
LABEL timed_loop_leaving
	ret

LABEL timed_loop_lap
	READ_TSC
	mov [rsi + lap.start], rax
	xor ecx, ecx
LABEL timed_loop_spin
	inc rcx
	READ_TSC
	sub rax, [rsi + lap.start]
	cmp rax, [rdi + run.ticks]
LABEL timed_loop_test
	jb timed_loop_spin
LABEL timed_loop_spun
	mov [rsi + lap.spins], rcx
	READ_TSC
	mov [rsi + lap.end], rax
	lfence
LABEL timed_loop_mark
	ret
