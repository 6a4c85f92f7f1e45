; The workload of branch_script.h: a block of code for each step, and a table of its addresses.
%include "arch/x86/asm.inc"
%include "arch/x86/workloads/table.inc"

BLOCK_SHIFT equ 7
BLOCK_NUMBER equ 0x1f ; the step, and whether it turns the unit off
OPERAND_SHIFT equ 8
DELAY_MULTIPLIES equ 16
SWITCH_ON equ 8 ; in struct msr_switch
SWITCH_OFF equ 16

; RDI points to the next word, and R8D holds the present one. RSI points to the struct msr_switch,
; R9 to the blocks, and R10 to the return address.

%macro WRITE_SWITCH 1
	mov ecx, [rsi]
	mov eax, [rsi + %1]
	mov edx, [rsi + %1 + 4]
%endmacro

; GO_ON name, off: the way to the next step. Gives name, name_wrmsr and name_jump.
%macro GO_ON 2
%1:
%if %2
	WRITE_SWITCH SWITCH_OFF
%1_wrmsr:
	wrmsr
%else
%1_wrmsr equ script_run
%endif
	mov r8d, [rdi]
	add rdi, 4
	mov eax, r8d
	and eax, BLOCK_NUMBER
	shl eax, BLOCK_SHIFT
	add rax, r9
%1_jump:
	jmp rax
%endmacro

; A struct script_way. The WRMSR is 0 where there is none.
%macro WAY 1
	dw %1 - script_run, %1_wrmsr - script_run, %1_jump - script_run
%endmacro

%macro BLOCK 0
	align 1 << BLOCK_SHIFT, int3
%endmacro

; END_BLOCK branch, way[, other way]: a struct script_block.
%macro END_BLOCK 2-3
[section .rodata]
	dw %1 - script_run
	WAY %2
%if %0 == 3
	WAY %3
%else
	WAY %2
%endif
__?SECT?__
%endmacro

; ONE_BRANCH {instruction}, off: ends a block whose instruction leads to .to.
%macro ONE_BRANCH 2
.at:	%1
	GO_ON .to, %2
	END_BLOCK .at, .to
%endmacro

; OPEN_CALL target, off
%macro OPEN_CALL 2
.at:	call %1
	GO_ON .back, 0
	GO_ON .to, %2
	END_BLOCK .at, .to, .back
%endmacro

; BLOCKS off
%macro BLOCKS 1
	BLOCK
end_%1:	mov rsp, r10
.at:	ret
	END_BLOCK .at, script_start.first

	BLOCK
nothing_%1:
	GO_ON .to, %1
	END_BLOCK .to, .to

	BLOCK
conditional_%1:
	shr r8d, OPERAND_SHIFT
	test r8d, r8d
.at:	jnz .to
	GO_ON .not_taken, %1
	GO_ON .to, %1
	END_BLOCK .at, .to, .not_taken

	BLOCK
jump_%1:
.at:	jmp .to
	ud2
	GO_ON .to, %1
	END_BLOCK .at, .to

	BLOCK
call_%1:
	OPEN_CALL .to, %1

	BLOCK
indirect_call_%1:
	lea rax, [.to]
	OPEN_CALL rax, %1

	BLOCK
return_%1:
.at:	ret
	END_BLOCK .at, script_start.first

	BLOCK
leaf_%1:
	ONE_BRANCH {call script_leaf}, %1

	BLOCK
zero_length_call_%1:
.at:	call .next
.next:	pop rax
	GO_ON .to, %1
	END_BLOCK .at, .to

	BLOCK
far_return_%1:
	mov eax, cs
	push rax
	lea rax, [.to]
	push rax
	ONE_BRANCH {o64 retf}, %1

	BLOCK
iret_%1:
	mov rcx, rsp
	mov eax, ss
	push rax
	push rcx
	pushfq
	mov eax, cs
	push rax
	lea rax, [.to]
	push rax
	ONE_BRANCH iretq, %1

	BLOCK
int_%1:
	ONE_BRANCH {int VECTOR_SOFTWARE}, %1

	BLOCK
fault_%1:
	ONE_BRANCH ud2, %1

	BLOCK
delay_%1:
	lfence
	shr r8d, OPERAND_SHIFT
.pass:
%rep DELAY_MULTIPLIES
	imul eax, eax
%endrep
	sub r8d, 1
.at:	ja .pass
	GO_ON .to, %1
.pass_wrmsr equ script_run
.pass_jump equ script_run
	END_BLOCK .at, .to, .pass

	BLOCK
switch_on_%1:
	WRITE_SWITCH SWITCH_ON
	ONE_BRANCH wrmsr, %1

	BLOCK
allow_interrupt_%1:
.at:	sti
	nop
	pause
	nop
	cli
	GO_ON .to, %1
	END_BLOCK .at, .to
%endmacro

[section .rodata]
	align 2
LABEL script_blocks
__?SECT?__

; void script_run(const u32 *script, const struct msr_switch *s)
FUNCTION script_run
script_start:
	mov r10, rsp
	lea r9, [script_code]
	GO_ON .first, 0
	global script_first_jump:function hidden
script_first_jump equ script_start.first_jump
	BLOCK
LABEL script_code
	BLOCKS 0
	BLOCKS 1

LABEL script_leaf
	ret

; The handlers of SCRIPT_FAULT and SCRIPT_INT, and the rows from which their gates are made.
LABEL script_fault_handler
	add qword [rsp], 2
LABEL script_iret
	iretq

[section .rodata]
	align 4
LABEL script_gates
__?SECT?__
	ROW EXCEPTION, script_run, script_fault_handler, 6
	ROW INT, script_run, script_iret, VECTOR_SOFTWARE
	ROW KINDS, script_run, script_run
