# Unit tests, fuzz targets and benchmarks, and the commands that run them.

# The firmware's C files also build for the host. They are linked from an archive, so a test takes
# only those that it calls, and these must touch no hardware.
FIRMWARE_SOURCES := $(filter-out arch/x86/checks/%,$(call sources,arch/x86,%.c)) \
	$(wildcard arch/ppc/events/*.c) $(addprefix arch/ppc/,fdt.c model.c samples.c) \
	$(wildcard efi/tables/*.c) efi/load_options.c
TESTED_SOURCES := $(HOST_LIB_SOURCES) $(FIRMWARE_SOURCES) $(SIM_MODEL_SOURCES) \
	$(filter-out host/cli/main.c,$(CLI_SOURCES)) $(call sources,tests/support,%.c)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

UNIT_TESTS := $(patsubst tests/%.c,$B/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/%.c,$B/%,$(wildcard tests/fuzz/fuzz_*.c))
BENCHES := $(patsubst tests/%.c,$B/%,$(wildcard tests/bench/bench_*.c))
E2E_TOOLS := $(patsubst tests/%.c,$B/%,$(wildcard tests/e2e/*.c))

$B/asan/%.c.o: %.c | $B/generated/version.h
	@mkdir -p $(@D)
	$(CCACHE) $(CC) $(HOST_FLAGS) $(SANITIZE) -g1 -MMD -MP -c -o $@ $<

$B/fuzzed/%.c.o: %.c | $B/generated/version.h
	@mkdir -p $(@D)
	$(CCACHE) clang $(HOST_FLAGS) -w $(SANITIZE) -g1 -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

WORKLOADS := $(call objects,x86,$(wildcard arch/x86/workloads/*.asm))
$B/asan/all.a: $(call objects,asan,$(TESTED_SOURCES)) $(WORKLOADS)
$B/fuzzed/all.a: $(call objects,fuzzed,$(TESTED_SOURCES)) $(WORKLOADS)
$B/host/all.a: $(call objects,host,$(TESTED_SOURCES)) $(WORKLOADS)

$B/unit/%: $B/asan/tests/unit/%.c.o $B/asan/all.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $(filter %.o,$^) $B/asan/all.a -lcmocka $(CLI_LIBS) $(SIM_LIBS)

$B/unit/test_runner $B/unit/test_scenarios: $B/asan/tests/unit/fake_machine.c.o

# Small programs that end-to-end tests call.
$B/e2e/%: $B/asan/tests/e2e/%.c.o $B/asan/all.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(CLI_LIBS) $(SIM_LIBS)

$B/fuzz/%: $B/fuzzed/tests/fuzz/%.c.o $B/fuzzed/all.a
	@mkdir -p $(@D)
	clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(CLI_LIBS) $(SIM_LIBS)

# It is the firmware's own objects that are timed.
$B/bench/bench_maze: $(call objects,x86,arch/x86/workloads/maze.c \
	$(wildcard arch/x86/pt/match*.c lib/decode/pt_*.c))

$B/bench/%: $B/host/tests/bench/%.c.o $B/host/all.a
	@mkdir -p $(@D)
	$(CC) -Wl,--gc-sections -z noexecstack -o $@ $(filter %.o,$^) $B/host/all.a \
		$(CLI_LIBS) $(SIM_LIBS) -lm

.PHONY: compile-check
compile-check:
	$(CC) $(X86_FLAGS) -isystem $(shell $(CC) -print-file-name=include) -c -o /dev/null '$(FILE)'

.PHONY: test test-full test-programs fuzz bench
test-programs: all $(UNIT_TESTS) $(FUZZERS) $(E2E_TOOLS)

test: test-programs lint
	tests/run $(UNIT_TESTS) $(wildcard tests/e2e/*.sh)

test-full: test-programs lint
	FULL=1 tests/run $(UNIT_TESTS) $(wildcard tests/e2e/*.sh)

FUZZ_SECONDS ?= 600
fuzz: $(FUZZERS)
	FUZZ_SECONDS=$(FUZZ_SECONDS) tests/run tests/e2e/fuzz.sh

bench: all $(BENCHES)
	@for bench in $(wildcard tests/bench/*.sh); do [[ ! -x $$bench ]] || $$bench; done
