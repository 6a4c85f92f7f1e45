# pmucheck.efi: an ELF from our own linker script, converted to PE, then inspected.

X86_SOURCES := $(LIB_SOURCES) $(filter-out efi/ramdisk/%,$(call sources,efi arch/x86,%.c %.asm))
X86_OBJECTS := $(call objects,x86,$(X86_SOURCES))
X86_FLAGS := $(COMMON_FLAGS) $(FREESTANDING) -fpie -mno-red-zone -fshort-wchar -fcf-protection=none
EFI_FLAGS := -isystem /usr/include/efi -isystem /usr/include/efi/x86_64 -DGNU_EFI_USE_MS_ABI
NASM = nasm -f elf64 -I. -Werror

$B/x86/efi/%: X86_FLAGS += $(EFI_FLAGS)

$B/x86/%.c.o: %.c mk/efi.mk | $B/generated/version.h
	@mkdir -p $(@D)
	$(CCACHE) $(CC) $(X86_FLAGS) -g -isystem $(shell $(CC) -print-file-name=include) \
		-MMD -MP -c -o $@ $<

$B/x86/%.asm.o: %.asm $(call sources,arch/x86,%.inc) | $(DEPS)
	@mkdir -p $(@D)
	$(NASM) -o $@ $<

# Keeps its symbols: `addr2line -fe build/x86/pmucheck.so OFFSET` explains a fault.
$B/x86/pmucheck.so: $(X86_OBJECTS)
$B/x86/ramdisk.so: $(call objects,x86,efi/ramdisk/ramdisk.c efi/boot.c efi/relocate.c lib/string.c)
$B/x86/pmucheck.so $B/x86/ramdisk.so: linker/efi.ld
	$(LD) -pie --no-dynamic-linker --no-undefined --gc-sections --orphan-handling=error \
		--build-id=sha1 -z noexecstack -z text -z norelro -z pack-relative-relocs \
		-T linker/efi.ld -o $@ /usr/lib/crt0-efi-x86_64.o $(filter %.o,$^)

$B/pmucheck.efi: $B/x86/pmucheck.so
$B/x86/ramdisk.efi: $B/x86/ramdisk.so
$B/pmucheck.efi $B/x86/ramdisk.efi: mk/finish-pe
	objcopy --strip-all -j .text -j .reloc -j .rodata -j .data -j .bss -j .relr \
		--target efi-app-x86_64 $(filter %.so,$^) $@
	mk/finish-pe $(filter %.so,$^) $@

$B/x86/legacy.bin: host/cli/image/legacy.asm | $(DEPS)
	@mkdir -p $(@D)
	nasm -f bin -Werror -o $@ $<

# The host tool carries these two small programs as arrays of bytes.
$B/generated/ramdisk.inc: $B/x86/ramdisk.efi
$B/generated/legacy.inc: $B/x86/legacy.bin
$B/generated/ramdisk.inc $B/generated/legacy.inc:
	@mkdir -p $(@D)
	od -An -v -tu1 $^ | sed -E 's/[0-9]+/&,/g' > $@

users_of = $(foreach t,host asan fuzzed,$B/$t/$1.o) $B/lint/$1.ok
$(call users_of,host/cli/run/qemu.c): $B/generated/ramdisk.inc
$(call users_of,host/cli/image/stick.c): $B/generated/legacy.inc

.PHONY: sign
sign: $B/pmucheck.efi $B/pmucheck.img
	$(if $(and $(KEY),$(CERT)),,$(error usage: make sign KEY=db.key CERT=db.crt))
	sbsign --key '$(KEY)' --cert '$(CERT)' --output $B/pmucheck-signed.efi $<
	$B/pmucheck image --efi $B/pmucheck-signed.efi -o $B/pmucheck-signed.img
