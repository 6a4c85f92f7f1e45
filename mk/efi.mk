# pmucheck.efi: an ELF from our own linker script, converted to PE, then inspected.

X86_SOURCES := $(LIB_SOURCES) $(call sources,efi arch/x86,%.c %.asm)
X86_OBJECTS := $(call objects,x86,$(X86_SOURCES))
X86_FLAGS := $(COMMON_FLAGS) $(FREESTANDING) -fpie -mno-red-zone -fshort-wchar -fcf-protection=none
EFI_FLAGS := -isystem /usr/include/efi -isystem /usr/include/efi/x86_64 -DGNU_EFI_USE_MS_ABI
NASM = nasm -f elf64 -I. -Werror

$B/x86/efi/%: X86_FLAGS += $(EFI_FLAGS)
# GCC's SSE2 header would otherwise include the C library's.
$B/x86/lib/decode/pt_%: X86_FLAGS += -D_MM_MALLOC_H_INCLUDED

$B/x86/%.c.o: %.c mk/efi.mk | $B/generated/version.h
	@mkdir -p $(@D)
	$(CCACHE) $(CC) $(X86_FLAGS) -g -isystem $(shell $(CC) -print-file-name=include) \
		-MMD -MP -c -o $@ $<

$B/x86/%.asm.o: %.asm $(call sources,arch/x86,%.inc) | $(DEPS)
	@mkdir -p $(@D)
	$(NASM) -o $@ $<

# Keeps its symbols: `addr2line -fe build/x86/pmucheck.so OFFSET` explains a fault.
$B/x86/pmucheck.so: $(X86_OBJECTS) linker/efi.ld
	$(LD) -pie --no-dynamic-linker --no-undefined --gc-sections --orphan-handling=error --build-id=sha1 \
		-z noexecstack -z text -z norelro -z pack-relative-relocs -T linker/efi.ld -o $@ \
		/usr/lib/crt0-efi-x86_64.o $(X86_OBJECTS)

$B/pmucheck.efi: $B/x86/pmucheck.so mk/finish-pe
	objcopy --strip-all -j .text -j .reloc -j .rodata -j .data -j .bss -j .relr \
		--target efi-app-x86_64 $< $@
	mk/finish-pe $< $@

.PHONY: sign
sign: $B/pmucheck.efi $B/pmucheck.img
	$(if $(and $(KEY),$(CERT)),,$(error usage: make sign KEY=db.key CERT=db.crt))
	sbsign --key '$(KEY)' --cert '$(CERT)' --output $B/pmucheck-signed.efi $<
	$B/pmucheck image --efi $B/pmucheck-signed.efi -o $B/pmucheck-signed.img
