# Installation and the source tarball. The tool finds its files at ../lib/pmucheck, so an installed
# tree can be moved.

PREFIX ?= /usr/local
# Make leaves a ~ alone, and so does the shell between quotes.
INSTALLED = $(DESTDIR)$(if $(filter ~ ~/%,$(firstword $(PREFIX))),$(HOME)$(patsubst ~%,%,$(PREFIX)),$(PREFIX))
COMPANIONS := $(addprefix $B/,pmucheck.efi pmucheck.elf pmucheck-grub.elf pmucheck-sim.so)
TARBALL := $B/pmucheck-$(VERSION).tar.gz

.PHONY: install uninstall dist
install: $B/pmucheck $(COMPANIONS)
	install -D -t '$(INSTALLED)/bin' $B/pmucheck
	install -D -m 644 -t '$(INSTALLED)/lib/pmucheck' $(COMPANIONS) $(SYMBOLS)
	install -D -m 644 -t '$(INSTALLED)/share/man/man1' docs/pmucheck.1
	install -D -m 644 host/cli/completion.bash \
		'$(INSTALLED)/share/bash-completion/completions/pmucheck'
	install -D -m 644 -t '$(INSTALLED)/share/doc/pmucheck' $(wildcard LICENSE *.md)
	cp -R docs examples '$(INSTALLED)/share/doc/pmucheck'

uninstall:
	cd '$(INSTALLED)' && rm -rf bin/pmucheck lib/pmucheck share/doc/pmucheck \
		share/man/man1/pmucheck.1 share/bash-completion/completions/pmucheck

# From a clone, the files that git tracks as they are now; from a tarball, all but the build.
dist: $B/generated/version.h
	sed -n 's/.*PMUCHECK_BUILD "[^+]*+\(.*\)"/\1/p' $< > $B/.commit
	{ if [[ -e .git ]]; then git ls-files -z; else find . -path ./$B -prune -o -type f \
		! -name .commit -printf '%P\0' | sort -z; fi; printf '%s\0' $B/.commit; } | \
		tar --create --gzip --file $(TARBALL) --owner=0 --group=0 --numeric-owner \
		--transform 's,^$B/,,S;s,^,pmucheck-$(VERSION)/,S' --null --files-from -
	@echo $(TARBALL)
