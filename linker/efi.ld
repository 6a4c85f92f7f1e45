/*
 * pmucheck.efi, before objcopy. Each output section starts a page and is code, constants or data,
 * never two of them. efi/relocate.c applies .relr, whose targets must all be in .data.
 */
OUTPUT_FORMAT("elf64-x86-64")
OUTPUT_ARCH(i386:x86-64)
ENTRY(_start)

SECTIONS
{
	. = 0;
	HIDDEN(ImageBase = .);
	HIDDEN(image_start = .);

	. = 4096; /* the PE headers */
	.text : { *(.text .text.* .plt .plt.got .iplt) }

	/* Empty, but firmware loads no image without it, or with it after .data. */
	. = ALIGN(4096);
	.reloc : { KEEP(*(.reloc)) }

	. = ALIGN(4096);
	.rodata : {
		HIDDEN(fixups_start = .);
		KEEP(*(.fixups))
		HIDDEN(fixups_end = .);
		HIDDEN(build_id_note = .);
		KEEP(*(.note.gnu.build-id))
		*(.rodata .rodata.*)
	}

	. = ALIGN(4096);
	.data : {
		HIDDEN(checks_start = .);
		KEEP(*(SORT_BY_NAME(.data.rel.ro.checks.*)))
		HIDDEN(checks_end = .);
		*(.data .data.* .got .got.plt .igot.plt)
	}

	. = ALIGN(4096);
	.bss : { *(.bss .bss.* .dynbss COMMON) }

	. = ALIGN(4096);
	.relr : {
		HIDDEN(relr_start = .);
		*(.relr.dyn)
		HIDDEN(relr_end = .);
	}
	HIDDEN(image_end = .);

	/* These stay in the ELF file. */
	. = ALIGN(4096);
	.dynamic : { *(.dynamic) }
	.rela : { *(.rela.*) }
	.dynsym : { *(.dynsym) }
	.dynstr : { *(.dynstr) }
	.hash : { *(.hash) }
	.gnu.hash : { *(.gnu.hash) }
	.debug_info 0 : { *(.debug_info) }
	.debug_abbrev 0 : { *(.debug_abbrev) }
	.debug_aranges 0 : { *(.debug_aranges) }
	.debug_frame 0 : { *(.debug_frame) }
	.debug_line 0 : { *(.debug_line) }
	.debug_line_str 0 : { *(.debug_line_str) }
	.debug_loclists 0 : { *(.debug_loclists) }
	.debug_rnglists 0 : { *(.debug_rnglists) }
	.debug_str 0 : { *(.debug_str) }

	/DISCARD/ : { *(.check_list .comment .eh_frame .sframe .note.* .gnu.version*) }
}
