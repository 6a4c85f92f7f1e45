# What `pmucheck explain` and `bundle` need: the firmwares' symbols, and the table of errata.

CLI_LIBS += $(shell pkg-config --libs libelf capstone libarchive)
SYMBOLS := $B/pmucheck-x86.sym $B/pmucheck-ppc.sym

all install: $(SYMBOLS)

$B/pmucheck: $(call objects,host,$(addprefix arch/x86/,errata.c models.c))

$B/pmucheck-x86.sym: $B/x86/pmucheck.so
	objcopy --strip-debug $< $@

$B/pmucheck-ppc.sym: $B/ppc/pmucheck.debug
	$(PPC_CROSS)objcopy --strip-debug $< $@
