/* Serial I/O drivers that time out under flow control, each counting bytes in its own way. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "efi/serial_io.h"

u64 tsc_khz;

static char line[] = "ok 1 pt.flow.maze\r\n";

static struct driver {
	enum {
		REFUSES,	 /* edk2's SerialDxe: it takes nothing, and says so */
		QUEUES_SILENTLY, /* PciSioSerialDxe: it keeps a byte that it does not count */
		QUEUES_AND_COUNTS,
		BROKEN,
	} at_timeout;
	unsigned int period; /* every so many writes time out */
	bool has_no_control;

	unsigned int writes, busy_polls;
	char sent[2 * sizeof(line)];
	size_t size;
} driver;

static EFI_STATUS EFIAPI get_control(SERIAL_IO_INTERFACE *protocol, UINT32 *control)
{
	(void)protocol;
	if (driver.has_no_control)
		return EFI_UNSUPPORTED;
	*control = driver.busy_polls ? 0 : EFI_SERIAL_OUTPUT_BUFFER_EMPTY;
	driver.busy_polls -= driver.busy_polls > 0;
	return EFI_SUCCESS;
}

static void queue(const char *bytes, size_t size)
{
	assert_in_range(driver.size + size, 0, sizeof(driver.sent) - 1);
	memcpy(driver.sent + driver.size, bytes, size);
	driver.size += size;
}

static EFI_STATUS EFIAPI write_bytes(SERIAL_IO_INTERFACE *protocol, UINTN *size, void *bytes)
{
	(void)protocol;
	if (!driver.busy_polls && ++driver.writes % driver.period) {
		queue(bytes, *size);
		return EFI_SUCCESS;
	}
	*size = 0;
	if (driver.at_timeout == BROKEN)
		return EFI_DEVICE_ERROR;
	if (driver.at_timeout != REFUSES && !driver.busy_polls) {
		queue(bytes, 1);
		*size = driver.at_timeout == QUEUES_AND_COUNTS;
		driver.busy_polls = driver.has_no_control ? 0 : 3;
	}
	return EFI_TIMEOUT;
}

static bool send_line(struct driver how)
{
	SERIAL_IO_INTERFACE protocol = { .Write = write_bytes, .GetControl = get_control };

	driver = how;
	return serial_io_write(&protocol, line, strlen(line));
}

static void every_byte_arrives_once(void **state)
{
	static const struct driver drivers[] = {
		{ REFUSES, .period = 2 },
		{ REFUSES, .period = 5, .has_no_control = true },
		{ QUEUES_SILENTLY, .period = 1 },
		{ QUEUES_SILENTLY, .period = 3 },
		{ QUEUES_AND_COUNTS, .period = 3 },
		{ QUEUES_AND_COUNTS, .period = 1, .has_no_control = true },
	};

	(void)state;
	tsc_khz = 1000000;
	for (size_t i = 0; i < COUNT(drivers); i++) {
		assert_true(send_line(drivers[i]));
		assert_string_equal(driver.sent, line);
	}
}

static void a_dead_port_is_given_up(void **state)
{
	(void)state;
	tsc_khz = 1000000;
	assert_false(send_line((struct driver){ BROKEN, .period = 3 }));
	assert_string_equal(driver.sent, "ok");
	tsc_khz = 100; /* the patience is then a million ticks */
	assert_false(send_line((struct driver){ REFUSES, .period = 1 }));
	assert_false(send_line((struct driver){ REFUSES, .period = 2, .busy_polls = UINT32_MAX }));
	assert_string_equal(driver.sent, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_arrives_once),
		cmocka_unit_test(a_dead_port_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
