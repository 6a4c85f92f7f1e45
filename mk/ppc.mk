# pmucheck.elf: big-endian ppc64, position-independent.

PPC_CROSS ?= powerpc64-linux-gnu-
PPC_SOURCES := $(filter-out lib/decode/pt% lib/decode/pebs%,$(LIB_SOURCES)) \
	$(call sources,arch/ppc,%.c %.S)
PPC_OBJECTS := $(call objects,ppc,$(PPC_SOURCES))
PPC_FLAGS := $(COMMON_FLAGS) $(FREESTANDING) -mbig-endian -mabi=elfv2 -mcpu=970 -msoft-float \
	-mno-altivec -mstrict-align -fpie -Wa,-mregnames,-many -DCHECK_ARENA_SIZE=0x20000

$B/ppc/%.o: % | $B/generated/version.h
	@mkdir -p $(@D)
	$(CCACHE) $(PPC_CROSS)gcc $(PPC_FLAGS) -g \
		-isystem $(shell $(PPC_CROSS)gcc -print-file-name=include) -MMD -MP -c -o $@ $<

# Keeps its symbols: `addr2line -fe build/ppc/pmucheck.debug ADDRESS` explains a fault.
# The start-up code applies relative relocations only.
$B/ppc/pmucheck.debug: $(PPC_OBJECTS) linker/ppc.ld
	$(PPC_CROSS)ld -pie --no-dynamic-linker --no-undefined --gc-sections --hash-style=gnu \
		--build-id=sha1 \
		-z max-page-size=4096 -z noexecstack --no-warn-rwx-segments -T linker/ppc.ld \
		-o $@ $(PPC_OBJECTS)
	! $(PPC_CROSS)readelf -rW $@ | grep R_PPC64 | grep -v R_PPC64_RELATIVE

$B/pmucheck.elf: $B/ppc/pmucheck.debug
	$(PPC_CROSS)strip -o $@ $<

# SLOF takes the ELF entry for a function descriptor, and GRUB for code: no one file suits both.
all: $B/pmucheck-grub.elf
$B/pmucheck-grub.elf: $B/ppc/pmucheck.debug
	$(PPC_CROSS)objcopy --strip-all \
		--set-start "0x$$($(PPC_CROSS)nm $< | awk '$$3 == "start" { print $$1 }')" $< $@
