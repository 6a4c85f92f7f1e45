; A program whose every instruction and branch is known, for perf to agree with. Each round runs
; 15 instructions, of which 6 are branches; 6 more instructions start and end it.

bits 64
section .text

global _start:function (main - _start)
global main:function (outer - main)
global outer:function (inner - outer)
global inner:function (end - inner)

; All rounds run inside a call, as perf makes up an entry for an empty LBR call stack.
_start:
	call main
	ud2

main:
	mov ebx, ROUNDS
round:
	call outer
after_outer:
	dec ebx
again:
	jnz round
	jmp done ; perf leaves out the last record of a BTS buffer
done:
	mov eax, 60 ; exit
	xor edi, edi
	syscall

outer:
	call inner
leave_outer:
	ret

inner:
	times 8 nop
skip:
	jmp leave_inner
	ud2
leave_inner:
	ret
end:
