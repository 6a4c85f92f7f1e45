#include "efi/serial_io.h"
#include "arch/x86/clock.h"
#include "efi/uart.h"

/* A driver that cannot tell is taken to be idle. */
static bool is_idle(SERIAL_IO_INTERFACE *protocol)
{
	u32 control = 0;

	return protocol->GetControl(protocol, &control) || control & EFI_SERIAL_OUTPUT_BUFFER_EMPTY;
}

/*
 * A write gives up after a few character times, which flow control easily exceeds. Some drivers
 * have by then queued a byte that they do not count, and others have not. Given one byte while it
 * is idle, a driver shows which: it is busy afterwards only if it has kept the byte.
 */
static bool write_byte(SERIAL_IO_INTERFACE *protocol, char *byte)
{
	for (u64 end = deadline_in(UART_PATIENCE_MICROSECONDS); !deadline_passed(end);) {
		UINTN written = 1;

		if (!is_idle(protocol))
			continue;

		EFI_STATUS status = protocol->Write(protocol, &written, byte);

		if (status != EFI_TIMEOUT)
			return status == EFI_SUCCESS;
		if (written || !is_idle(protocol))
			return true;
	}
	return false;
}

bool serial_io_write(SERIAL_IO_INTERFACE *protocol, char *data, size_t size)
{
	for (size_t at = 0; at < size; at++)
		if (!write_byte(protocol, data + at))
			return false;
	return true;
}
