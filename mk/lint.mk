# Format and lint. A stamp per file lets -j share the work and a second run skip it.

SCRIPTS := .ci/run mk/deps mk/finish-pe mk/checks-page tests/run tests/support/run-one
FILES ?= $(call sources,lib arch efi host tests examples,%.c %.h %.sh %.bash) $(SCRIPTS)
C_FILES := $(filter %.c %.h,$(FILES))
SHELL_FILES := $(filter %.sh %.bash $(SCRIPTS),$(FILES))

TIDY_FLAGS = $(HOST_FLAGS)
TIDY_FIRMWARE := $(COMMON_FLAGS) -ffreestanding -nostdlibinc -idirafter /usr/include/stb
$B/lint/arch/x86/%: TIDY_FLAGS = $(TIDY_FIRMWARE)
$B/lint/lib/string.c.ok: TIDY_FLAGS = $(TIDY_FIRMWARE)
$B/lint/efi/%: TIDY_FLAGS = $(TIDY_FIRMWARE) $(EFI_FLAGS) -fshort-wchar
$B/lint/arch/ppc/%: TIDY_FLAGS = $(TIDY_FIRMWARE) --target=powerpc64-linux-gnu

$B/lint/%.c.ok: %.c .clang-tidy $(filter %.h,$(FILES)) | $B/generated/version.h \
		$B/generated/catalogue.inc $B/generated/recipes.inc
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_FLAGS) -w -fno-caret-diagnostics
	@touch $@

.PHONY: lint format
lint: $(patsubst %,$B/lint/%.ok,$(filter %.c,$(FILES))) | $(DEPS)
	@$(if $(C_FILES),clang-format --dry-run --Werror $(C_FILES))
	@$(if $(SHELL_FILES),shellcheck -x $(SHELL_FILES))

format: | $(DEPS)
	@$(if $(C_FILES),clang-format -i $(C_FILES))
