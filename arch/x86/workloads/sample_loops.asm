; The loops of loops.h. Each macro emits one instruction and its row in the loop's list.
; No instruction can fuse with the next, and no branch is ever not taken until the loop ends.
%include "arch/x86/asm.inc"

MSR_PERF_GLOBAL_CTRL equ 0x38f
LOOP_BYTE equ 0x5a
LOOP_FAR_STRIDE equ 197 * 64
ACCESSES equ 13 ; of each kind; a prime, so that the periods walk through all of them

STEP_ADD equ 0
STEP_XMM equ 1
STEP_LOAD equ 2
STEP_STORE equ 3
STEP_LOCKED equ 4
STEP_COMPARE equ 5
STEP_SAHF equ 6
STEP_FENCE equ 7
STEP_JUMP equ 8
STEP_CLOSE equ 9
STEP_BRANCH equ 10

struc job
	.gprs resq 16
	.xmm resq 32
	.code resq 1
	.enable resq 1
	.flags resq 1
endstruc

%use altreg

section .rodata align=8
section .text

; STEP kind, register, operand, instruction
%macro STEP 4+
%%at:	%4
[section .rodata]
	dw %%at - %$top
	db %1, %2
	dd %3
__?SECT?__
	%assign %$count %$count + 1
%endmacro

%macro ADD_TO 2
	STEP STEP_ADD, %1, %2, lea r%1, [r%1 + %2]
%endmacro

; Each register has a stride of its own. All are odd, so that every low bit keeps changing.
%macro ADVANCE 1-*
	%rep %0
		%assign stride (0x2545f491 * (2 * %1 + 3)) & 0x7fffffff
		ADD_TO %1, stride
		%rotate 1
	%endrep
%endmacro

%macro VECTORS 1-*
	%rep %0
		STEP STEP_XMM, %1, 0, paddq xmm%1, xmm15
		%rotate 1
	%endrep
%endmacro

%macro LOAD 1
	STEP STEP_LOAD, 0, %1, cmp al, [rdi + %1]
%endmacro

%macro STORE 1
	STEP STEP_STORE, 0, %1, mov byte [rdi + %1], LOOP_BYTE
%endmacro

%macro FLAGS_FROM_AH 0
	STEP STEP_SAHF, 0, 0, sahf
%endmacro

%macro FLAGS_FROM_AX 0
	STEP STEP_COMPARE, 0, 0, cmp al, LOOP_BYTE
	FLAGS_FROM_AH
%endmacro

; The gap tells a branch's target from the address behind it.
%macro JUMP 0
	STEP STEP_JUMP, 0, 0, jmp short %%over
	int3
%%over:
%endmacro

%macro LOOP_BEGIN 1
	%push loop
	%assign %$count 0
[section .rodata]
	align 4, db 0
	global %1:data hidden
%1:	dd %$top - $
	dw %$steps, %$closing - %$top
__?SECT?__
	align 16
%$top:
%endmacro

; LOOP_END stride of RDI
%macro LOOP_END 1
	ADD_TO 7, %1
%$closing:
	ADD_TO 1, 1
	STEP STEP_CLOSE, 0, 0, cmp rcx, 0
	ADD_TO 4, 1
	STEP STEP_BRANCH, 0, 0, jnz %$top
	jmp loop_exit
%$steps equ %$count
	%pop
%endmacro

; What every loop but the first does besides its accesses.
%macro REGISTERS 0
	ADVANCE 0, 2, 3, 5, 6, 8
	FLAGS_FROM_AX
	ADVANCE 9, 10, 11, 12, 13, 14, 15
%endmacro

LABEL loops_start

; The counters run from one WRMSR to the other. RAX, RCX and RDX cross the first on the new stack;
; the old RSP lies above the place that the loop will have climbed to.
FUNCTION loop_run
	push rbx
	push rbp
	push r12
	push r13
	push r14
	push r15
	pushfq
	pop qword [rdi + job.flags]
	mov rsi, [rdi + job.gprs + 8 * 4]
	mov rdx, rsi
	sub rdx, [rdi + job.gprs + 8 * 1]
	mov [rdx + 32], rsp
	mov rax, [rdi + job.enable]
	mov [rdx + 40], rax
	mov rsp, rsi
%assign n 0
%rep 3
	mov rdx, [rdi + job.gprs + 8 * n]
	mov [rsp + 8 * n], rdx
	%assign n n + 1
%endrep
	mov rdx, [rdi + job.code]
	mov [rsp + 24], rdx
%assign n 15
%rep 16
	movdqu xmm%[n], [rdi + job.xmm + 16 * n]
	%if n == 3 || (n > 4 && n != 7)
		mov r%[n], [rdi + job.gprs + 8 * n]
	%endif
	%assign n n - 1
%endrep
	mov rdi, [rdi + job.gprs + 8 * 7]
	test rax, rax
	jz .counting
	mov rdx, rax
	shr rdx, 32
	mov ecx, MSR_PERF_GLOBAL_CTRL
	wrmsr
.counting:
	mov rax, [rsp]
	mov rcx, [rsp + 8]
	mov rdx, [rsp + 16]
	cmp rcx, 0
	jmp [rsp + 24]

loop_exit:
	cmp qword [rsp + 40], 0
	je .stopped
	xor eax, eax
	xor edx, edx
	mov ecx, MSR_PERF_GLOBAL_CTRL
	wrmsr
.stopped:
	mov rsp, [rsp + 32]
	pop r15
	pop r14
	pop r13
	pop r12
	pop rbp
	pop rbx
	ret

; NEAR_PAIR n: the nth store and the nth load, whose addresses never share their low 12 bits.
%macro NEAR_PAIR 1
	STORE 9 * %1
	LOAD 2048 + 17 * %1
%endmacro

; 71 instructions and 7 branches, both primes.
LOOP_BEGIN loop_near
	ADVANCE 0
	NEAR_PAIR 0
	FLAGS_FROM_AH
	ADVANCE 2
	VECTORS 0
	JUMP
	NEAR_PAIR 1
	ADVANCE 3
	VECTORS 1
	NEAR_PAIR 2
	FLAGS_FROM_AH
	ADVANCE 5
	VECTORS 2
	JUMP
	NEAR_PAIR 3
	ADVANCE 6
	VECTORS 3
	NEAR_PAIR 4
	FLAGS_FROM_AH
	ADVANCE 8
	VECTORS 4
	JUMP
	NEAR_PAIR 5
	ADVANCE 9
	VECTORS 5
	NEAR_PAIR 6
	FLAGS_FROM_AH
	ADVANCE 10
	VECTORS 6
	JUMP
	NEAR_PAIR 7
	ADVANCE 11
	VECTORS 7
	NEAR_PAIR 8
	FLAGS_FROM_AH
	ADVANCE 12
	VECTORS 8, 9
	JUMP
	NEAR_PAIR 9
	ADVANCE 13
	VECTORS 10
	NEAR_PAIR 10
	FLAGS_FROM_AH
	ADVANCE 14
	VECTORS 11
	JUMP
	NEAR_PAIR 11
	ADVANCE 15
	VECTORS 12, 13
	NEAR_PAIR 12
	VECTORS 14
LOOP_END 1

LOOP_BEGIN loop_locked
	REGISTERS
%assign n 0
%rep ACCESSES
	STEP STEP_LOCKED, 0, 9 * n, lock add byte [rdi + 9 * n], 0
	%assign n n + 1
%endrep
LOOP_END 1

; The fences keep the misses apart, so that each load waits for its own.
LOOP_BEGIN loop_far_loads
	REGISTERS
%assign n 0
%rep ACCESSES
	LOAD n * LOOP_FAR_STRIDE
	STEP STEP_FENCE, 0, 0, lfence
	%assign n n + 1
%endrep
LOOP_END ACCESSES * LOOP_FAR_STRIDE

LOOP_BEGIN loop_far_stores
	REGISTERS
%assign n 0
%rep ACCESSES
	STORE n * LOOP_FAR_STRIDE
	%assign n n + 1
%endrep
LOOP_END ACCESSES * LOOP_FAR_STRIDE

LABEL loops_end
