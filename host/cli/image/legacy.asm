; What a legacy BIOS runs from the stick or the CD: says that UEFI is needed, on the screen and on
; COM1, waits for that to be read, and has the BIOS go on to its next device.
bits 16
org 0x7c00

WAIT_MICROSECONDS equ 10000000

	jmp 0:start
start:
	xor ax, ax
	mov ds, ax
	cld
	sti

	mov si, message
screen:
	lodsb
	mov ah, 0x0e ; write a character
	mov bx, 7
	int 0x10
	cmp byte [si], 0
	jne screen

	mov si, message
serial:
	lodsb
	mov ah, 1 ; send a character
	xor dx, dx
	int 0x14
	test ah, 0x80 ; no port, or it timed out
	jnz linger
	cmp byte [si], 0
	jne serial

linger:
	mov ah, 0x86
	mov cx, WAIT_MICROSECONDS >> 16
	mov dx, WAIT_MICROSECONDS & 0xffff
	int 0x15
	int 0x18
stop:
	hlt
	jmp stop

message:
	db 13, 10, "pmucheck needs UEFI, but was started by a legacy BIOS.", 13, 10
	db "Choose this device's UEFI entry in the boot menu, or turn off CSM.", 13, 10, 0
