; The workload of timeline.h.
%include "arch/x86/asm.inc"

; As struct lap and struct stretch.
struc lap
.start:	resq 1
.end:	resq 1
.spins:	resq 1
endstruc

struc stretch
.next:	resq 1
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
	mov ecx, [rdi + stretch.msrs + 4 * i]
	rdmsr
	mov [rdi + %1 + 8 * i], eax
	mov [rdi + %1 + 8 * i + 4], edx
%assign i i + 1
%endrep
%endmacro

; void timeline_run(struct stretch *stretch)
FUNCTION timeline_run
	READ_MSRS stretch.first
	mov rsi, [rdi + stretch.next]
	mov r8, [rdi + stretch.laps]
LABEL timeline_call
	call timeline_lap
LABEL timeline_lapped
	add rsi, lap_size
	dec r8
LABEL timeline_repeat
	jnz timeline_call
LABEL timeline_done
	mov [rdi + stretch.next], rsi
	READ_MSRS stretch.last
LABEL timeline_leaving
	ret

LABEL timeline_lap
	READ_TSC
	mov [rsi + lap.start], rax
	xor ecx, ecx
LABEL timeline_spin
	inc rcx
	READ_TSC
	sub rax, [rsi + lap.start]
	cmp rax, [rdi + stretch.ticks]
LABEL timeline_test
	jb timeline_spin
LABEL timeline_spun
	mov [rsi + lap.spins], rcx
	READ_TSC
	mov [rsi + lap.end], rax
	lfence
LABEL timeline_mark
	ret
