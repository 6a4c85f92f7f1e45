/* A 16550, driven directly, at the speed that the firmware chose. */
#ifndef EFI_UART_H
#define EFI_UART_H

#include "efi/tables/spcr.h"

/* A BMC holds the transmitter while its own buffer is full. */
#define UART_PATIENCE_MICROSECONDS 10000000

struct uart {
	struct uart_place place;
	bool set_up; /* by us, over these values: */
	u8 line_control, modem_control, divisor[2];
};

/* False if nothing that acts like a UART is there. */
bool uart_open(struct uart *uart, struct uart_place place);

/* False if the transmitter does not take the bytes in time. */
bool uart_write(const struct uart *uart, const char *data, size_t size);

/* Twice is no change. Shows which driver of the firmware's has this UART. */
void uart_flip_rts(const struct uart *uart);

/* Waits for the last byte to leave. */
void uart_close(const struct uart *uart);

#endif
