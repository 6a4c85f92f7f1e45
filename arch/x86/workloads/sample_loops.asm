; The loops of sample_loops.h. Each macro emits one instruction and its row in the loop's list.
; No instruction can fuse with the next, and no branch is ever not taken until the loop ends.
%include "arch/x86/asm.inc"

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
STEP_PLAIN equ 7
STEP_JUMP equ 8
STEP_CLOSE equ 9
STEP_BRANCH equ 10

; As in sample_loops.c.
AT_JOB equ 0
AT_JOB_VECTOR equ 1
AT_FIRST_RSP equ 2
AT_LAST_RSP equ 3

struc job
	.gprs resq 16
	.xmm resq 32
	.code resq 1
	.msr resq 1
	.on resq 1
	.flags resq 1
	.saved resq 7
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
%1_code:
%$top:
%endmacro

%macro LIST_END 0
%$steps equ %$count
	%pop
%endmacro

; LOOP_END stride of RDI
%macro LOOP_END 1
	ADD_TO 7, %1
%$closing:
	ADD_TO 1, 1
	STEP STEP_CLOSE, 0, 0, cmp rcx, 0
	ADD_TO 4, 1
	STEP STEP_BRANCH, 0, 6, jnz near %$top
	jmp loop_exit_code
	LIST_END
%endmacro

; What every loop but the first does besides its accesses.
%macro REGISTERS 0
	ADVANCE 0, 2, 3, 5, 6, 8
	FLAGS_FROM_AX
	ADVANCE 9, 10, 11, 12, 13, 14, 15
%endmacro

LABEL loops_start

%macro PLAIN 1+
	STEP STEP_PLAIN, 0, 0, %1
%endmacro

%macro FROM_JOB 2
	STEP STEP_LOAD, AT_JOB, %2, mov %1, [rdi + %2]
%endmacro

%macro TO_JOB 2
	STEP STEP_STORE, AT_JOB, %2, mov [rdi + %2], %1
%endmacro

; CALLERS_REGISTERS TO_JOB or FROM_JOB
%macro CALLERS_REGISTERS 1
	%1 rbx, job.saved
	%1 rbp, job.saved + 8
	%1 r12, job.saved + 16
	%1 r13, job.saved + 24
	%1 r14, job.saved + 32
	%1 r15, job.saved + 40
	%1 rsp, job.saved + 48
%endmacro

; As little as possible runs between the two WRMSRs, which the lists leave out: a run that is
; replayed has none. The address of the job lies just above the place that RSP will climb to.
FUNCTION loop_run
LOOP_BEGIN loop_entry
	CALLERS_REGISTERS TO_JOB
	FROM_JOB rsp, job.gprs + 8 * 4
	STEP STEP_STORE, AT_FIRST_RSP, -8, pushfq
	STEP STEP_LOAD, AT_FIRST_RSP, -8, pop rax
	TO_JOB rax, job.flags
	FROM_JOB rcx, job.gprs + 8 * 1
	PLAIN neg rcx
	STEP STEP_STORE, AT_LAST_RSP, 8, mov [rsp + rcx + 8], rdi
	FROM_JOB rax, job.code
	STEP STEP_STORE, AT_FIRST_RSP, 0, mov [rsp], rax
%assign n 0
%rep 16
	STEP STEP_LOAD, AT_JOB_VECTOR, job.xmm + 16 * n, movdqu xmm%[n], [rdi + job.xmm + 16 * n]
	%if n == 3 || (n > 4 && n != 7)
		FROM_JOB r%[n], job.gprs + 8 * n
	%endif
	%assign n n + 1
%endrep
	FROM_JOB rax, job.on
	PLAIN test rax, rax
	STEP STEP_BRANCH, 0, 0, jz %$switched
	mov rdx, rax
	shr rdx, 32
	mov rcx, [rdi + job.msr]
	wrmsr
%$switched:
	FROM_JOB rax, job.gprs
	FROM_JOB rcx, job.gprs + 8 * 1
	FROM_JOB rdx, job.gprs + 8 * 2
	FROM_JOB rdi, job.gprs + 8 * 7
	PLAIN cmp rcx, 0
%$closing:
	STEP STEP_LOAD, AT_FIRST_RSP, 0, jmp [rsp]
LIST_END

LOOP_BEGIN loop_exit
	STEP STEP_LOAD, AT_LAST_RSP, 8, mov rdi, [rsp + 8]
	FROM_JOB rcx, job.msr
	STEP STEP_LOAD, AT_JOB, job.on, cmp qword [rdi + job.on], 0
	STEP STEP_BRANCH, 0, 0, je %$switched
	xor eax, eax
	xor edx, edx
	wrmsr
%$switched:
	CALLERS_REGISTERS FROM_JOB
%$closing:
	PLAIN ret
LIST_END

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
	STEP STEP_PLAIN, 0, 0, lfence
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

; 13 instructions. Each CPUID takes as its leaf whatever the one before left in EAX.
LOOP_BEGIN loop_cpuid
	PLAIN mov r8, rcx
	PLAIN xor eax, eax
%rep 5
	PLAIN cpuid
%endrep
	PLAIN mov rcx, r8
LOOP_END 1

LABEL loops_end
