/*
 * pmucheck.elf: one position-independent segment. -kernel and kexec enter at its first byte, and
 * SLOF and skiboot through the function descriptor. skiboot runs the file in place.
 */
OUTPUT_FORMAT("elf64-powerpc")
ENTRY(entry_descriptor)

PHDRS {
	image PT_LOAD FLAGS(7);
}

SECTIONS {
	/* Where SLOF puts it when it boots from a disk: clear of its vectors and its load buffer. */
	. = 0x1000000;
	image_start = .;

	.text : { KEEP(*(.text.entry)) *(.text .text.* .sfpr .glink) } :image
	.note.gnu.build-id : ALIGN(4) {
		build_id_note = .;
		KEEP(*(.note.gnu.build-id))
	}
	.rodata : { *(.rodata .rodata.*) }
	.data : ALIGN(8) {
		entry_descriptor = .;
		QUAD(ADDR(.text)) QUAD(0) QUAD(0)
		checks_start = .;
		KEEP(*(SORT_BY_NAME(.data.rel.ro.checks.*)))
		checks_end = .;
		*(.data .data.* .branch_lt)
	}
	.got : ALIGN(256) { *(.got .toc) }
	.rela.dyn : ALIGN(8) {
		relocations_start = .;
		*(.rela*)
		relocations_end = .;
	}
	.dynamic : { *(.dynamic) }
	.dynsym : { *(.dynsym) }
	.dynstr : { *(.dynstr) }
	.gnu.hash : { *(.gnu.hash) }
	.bss : ALIGN(128) {
		bss_start = .;
		*(.bss .bss.* .plt .iplt COMMON)
		. = ALIGN(128);
		image_end = .;
	}

	/DISCARD/ : { *(.check_list .comment .eh_frame .note.* .interp .gnu.attributes) }
}
