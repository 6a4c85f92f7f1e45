; A guest that knows nothing of pmucheck: it replaces the BIOS, enters
; 32-bit protected mode, and tries what the simulated core supplies. It prints a letter for each
; thing that held, and '!' for each that did not.
%define BASE 0xffff0000
%define APIC 0xfee00000
%define AREA 0x10000

%macro expect 2 ; condition, letter
	mov al, %2
	j%+1 %%held
	mov al, '!'
%%held:	mov dx, 0x3f8
	out dx, al
%endmacro

%macro faults 2+ ; vector, instruction; sets ZF if it raised that vector
	xor ebp, ebp
	mov edi, %%resume
	%2
%%resume:
	cmp ebp, %1
%endmacro

%macro set_msr 2
	mov ecx, %1
	mov eax, %2
	xor edx, edx
%endmacro

	org BASE
	bits 16
start:	o32 lgdt [cs:gdtr - $$]
	o32 lidt [cs:idtr - $$]
	mov eax, 0x11
	mov cr0, eax
	jmp dword 8:main

	bits 32
main:	mov ax, 16
	mov ds, ax
	mov es, ax
	mov ss, ax
	mov esp, 0x8000

	mov eax, 0x14
	xor ecx, ecx
	cpuid
	test ebx, 1 << 4
	expect nz, 'a' ; the identity offers PTWRITE
	mov eax, 0x7fff
	cpuid
	mov esi, eax
	mov eax, 0x20
	cpuid
	cmp eax, esi
	expect e, 'b' ; a leaf past the end is the highest

	set_msr 0x1234, 0
	faults 13, rdmsr
	expect e, 'c' ; an unknown MSR
	set_msr 0x802, 0
	faults 13, rdmsr
	expect e, 'd' ; x2APIC registers in xAPIC mode

	; The APIC timer against the TSC: 44 ticks to each of the crystal's.
	mov dword [APIC + 0x3e0], 0xb
	mov dword [APIC + 0x380], -1
	rdtsc
	mov esi, eax
	mov ecx, 10000
	loop $
	mov ebx, [APIC + 0x390]
	rdtsc
	sub eax, esi
	not ebx
	xor edx, edx
	div ebx
	sub eax, 43
	cmp eax, 1
	expect be, 'e'

	set_msr 0x1b, APIC | 0xd00
	wrmsr
	cmp dword [APIC + 0x30], -1
	expect e, 'f' ; in x2APIC mode the page is dead
	set_msr 0x1b, APIC | 0x900
	faults 13, wrmsr
	expect e, 'g' ; and there is no way straight back

	; TPAUSE waits for its deadline, in the middle of a block, with registers just written.
	rdtsc
	add eax, 100000
	adc edx, 0
	mov esi, eax
	xor ebx, ebx
	stc
	db 0x66, 0x0f, 0xae, 0xf3 ; tpause ebx
	expect nc, 'h'
	rdtsc
	sub eax, esi
	cmp eax, 5000
	expect b, 'i'

	; XSAVES and XRSTORS carry the x87 stack and XMM registers, in the architectural order.
	mov eax, 1 << 18 | 1 << 9
	mov cr4, eax
	set_msr 0, 3
	xsetbv
	fninit
	fldz
	fld1
	movd xmm1, esp
	xsaves [AREA]
	cmp word [AREA + 32 + 8], 0x3fff
	expect e, 'j'
	fninit
	pxor xmm1, xmm1
	set_msr 0, 3
	xrstors [AREA]
	fistp dword [AREA + 1024]
	movd ebx, xmm1
	add ebx, [AREA + 1024]
	dec ebx
	cmp ebx, esp
	expect e, 'k'
	set_msr 0, 3
	faults 13, xrstors [AREA + 32]
	expect e, 'l'

	; Traced 32-bit code. A branch to the next instruction is told by its condition alone.
	set_msr 0x560, AREA + 4096
	wrmsr
	set_msr 0x561, 0xfff
	wrmsr
	set_msr 0x570, 1 << 13 | 1 << 2 | 1
	wrmsr
	xor eax, eax
	jz $ + 2
	jnz $ + 2
	jz $ + 2
	jecxz $ + 2
	jns $ + 2
	wrmsr
	mov edi, AREA + 4096
	mov ecx, 100
	mov al, 0b01101010 ; TNT: taken, not, taken, not, taken
	repne scasb
	expect e, 'm'

	; Time does not step back after faults in a trace, when the emulator's clock is next read.
	mov ecx, 1000
	loop $
	set_msr 0x570, 1 << 13 | 1 << 2 | 1
	wrmsr
	mov ebx, 100
.fault:	xor ecx, ecx
	faults 0, div ecx
	dec ebx
	jnz .fault
	rdtsc
	mov esi, eax
	pause
	rdtsc
	sub eax, esi
	cmp eax, 100000
	expect b, 'n'

	out 0xf4, al

%assign vector 0
%rep 14
handler%[vector]:
	mov ebp, vector
	jmp recover
%assign vector vector + 1
%endrep
recover:
	mov esp, 0x8000
	jmp edi

	align 8
gdt:	dq 0, 0x00cf9b000000ffff, 0x00cf93000000ffff
gdtr:	dw 23
	dd gdt
idt:
%assign vector 0
%rep 14
	dw handler%[vector] - $$, 8, 0x8e00, BASE >> 16
%assign vector vector + 1
%endrep
idtr:	dw 14 * 8 - 1
	dd idt

	times 0xfff0 - ($ - $$) db 0
	bits 16
	jmp start
	times 0x10000 - ($ - $$) db 0
