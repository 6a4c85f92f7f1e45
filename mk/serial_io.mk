# The one unit test of code that needs the UEFI headers.

$B/unit/test_serial_io: $B/asan/efi/serial_io.c.o
$B/asan/efi/serial_io.c.o $B/asan/tests/unit/test_serial_io.c.o: HOST_FLAGS += $(EFI_FLAGS)
$B/lint/tests/unit/test_serial_io.c.ok: TIDY_FLAGS = $(HOST_FLAGS) $(EFI_FLAGS)
