# pmucheck. One non-recursive build; everything it makes goes under build/.

define HELP
make                  the host tool, both firmware images, the simulator and the stick image
make deps [TARGET]    first installs the Debian packages that are missing
make run              the suite on simulated x86 and POWER
make test             lint and the tests; test-full adds the long sweeps, Linux and boot loaders
make lint, format     on every file, or on FILES="..."
make docs             rewrites the generated page, docs/checks.md
make bench            times pmucheck beside its peers
make mutants          runs the suite on random faults in the simulator; SEED=, MUTANTS=
make fuzz             every fuzz target, for FUZZ_SECONDS each
make sign KEY= CERT=  signs the x86 firmware for Secure Boot
make install          to PREFIX (/usr/local); uninstall removes it
make dist             a source tarball
make clean            removes build/

V=1 shows every command.
endef

MAKEFLAGS += --no-builtin-rules --no-print-directory
SHELL := /bin/bash
.SHELLFLAGS := -eu -o pipefail -c
.DELETE_ON_ERROR:
.SECONDARY:
$(if $(filter 1,$V),,.SILENT:)

CCACHE ?= $(shell command -v ccache)
CCACHE := $(CCACHE)
VERSION := 0.1.0
B := build

# $(call sources,DIRECTORIES,PATTERN): every such file below them, sorted.
sources = $(sort $(foreach d,$(wildcard $(addsuffix /*,$1)),$(call sources,$d,$2) $(filter $2,$d)))
# $(call objects,TARGET,SOURCES)
objects = $(addprefix $B/$1/,$(addsuffix .o,$2))
# Replaces $@ by $@.new only if they differ, so that nothing is rebuilt for nothing.
update = if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# In `make deps X`, nothing is compiled before the packages are there, whatever -j says.
DEPS := $(filter deps,$(MAKECMDGOALS))

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wvla -Werror
COMMON_FLAGS := -std=c11 -O2 -I. -I$B/generated '-ffile-prefix-map=$(CURDIR)=.' $(WARNINGS)
FREESTANDING := -ffreestanding -nostdinc -idirafter /usr/include/stb -fno-stack-protector \
	-fno-asynchronous-unwind-tables -ffunction-sections -fdata-sections -Wframe-larger-than=1024
LIB_SOURCES := $(call sources,lib,%.c)

.PHONY: all deps run docs help clean FORCE
all: $B/pmucheck $B/pmucheck.efi $B/pmucheck.elf $B/pmucheck-sim.so $B/pmucheck.img

include $(sort $(wildcard mk/*.mk))

deps:
	mk/deps $(if $(filter test test-full lint format bench fuzz sign,$(MAKECMDGOALS)),test) \
		$(if $(filter test-full,$(MAKECMDGOALS)),full) build

$B/pmucheck.img: $B/pmucheck $B/pmucheck.efi $B/pmucheck.elf
	$B/pmucheck image -o $@

run: all
	$B/pmucheck run
	$B/pmucheck run --cpu power9

docs: all
	mk/checks-page > docs/checks.md

help: export HELP := $(HELP)
help:
	echo "$$HELP"

clean:
	rm -rf $B

# A tarball carries its commit in .commit, since it has no git.
$B/generated/version.h: FORCE | $(DEPS)
	@[[ -e $@ ]] || echo "Building in $B/; V=1 shows the commands."
	@mkdir -p $(@D)
	@printf '#define PMUCHECK_VERSION "%s"\n#define PMUCHECK_BUILD "%s+%s"\n' $(VERSION) $(VERSION) \
		"$$(cat .commit 2>/dev/null || git describe --always --dirty --exclude '*' 2>/dev/null || \
		echo unknown)" > $@.new
	@$(update)

# Each CHECK() leaves a line in its object file; together they are the catalogue.
$B/generated/catalogue.inc: $(filter $B/x86/arch/x86/checks/% $B/ppc/arch/ppc/checks/%,\
		$(X86_OBJECTS) $(PPC_OBJECTS)) $(wildcard arch/*/checks)
	@mkdir -p $(@D)
	@{ grep -aoh '@check [ -~]*' /dev/null $(filter %.o,$^) || true; } | LC_ALL=C sort -su -k2,2 | \
		sed -E 's/[\\"]/\\&/g; s/^@check ([^ ]+) (.*)/ENTRY("\1", "\2")/' > $@.new
	@$(update)

# Each file of recipes is found without being listed.
$B/generated/recipes.inc: FORCE
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(shell grep -l '^RECIPE' host/cli/recipes/*.def) > $@.new
	@$(update)

$(foreach t,host asan fuzzed,$B/$t/host/cli/recipe.c.o): $B/generated/recipes.inc
$(foreach t,x86 ppc host asan fuzzed,$B/$t/lib/catalogue.c.o): $B/generated/catalogue.inc

-include $(call sources,$(addprefix $B/,x86 ppc host asan fuzzed),%.d)
