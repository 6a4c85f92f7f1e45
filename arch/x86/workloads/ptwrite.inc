; PTWRITE, byte by byte: nasm 2.16 drops its F3 prefix, which turns the memory form into XSAVE.

; PTWRITE_REGISTER number, bytes: RAX is 0, RCX 1, RDX 2, RBX 3, RSP 4, RBP 5, RSI 6, RDI 7.
%macro PTWRITE_REGISTER 2
	db 0xf3
%if %2 == 8 || %1 >= 8
	db 0x40 | (%2 & 8) | (%1 >> 3)
%endif
	db 0x0f, 0xae, 0xe0 | (%1 & 7)
%endmacro

; PTWRITE_MEMORY displacement, bytes: the operand is [RDI + displacement].
%macro PTWRITE_MEMORY 2
	db 0xf3
%if %2 == 8
	db 0x48
%endif
	db 0x0f, 0xae, 0xa7
	dd %1
%endmacro
