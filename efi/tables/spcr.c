#include "efi/tables/spcr.h"

#define SPCR_LENGTH 4
#define SPCR_INTERFACE 36
#define INTERFACE_16550 0
#define INTERFACE_16450 1
#define INTERFACE_16550_BY_ADDRESS 0x12
#define SPCR_SPACE 40
#define SPACE_MEMORY 0
#define SPACE_IO 1
#define SPCR_BIT_WIDTH 41
#define SPCR_ACCESS_SIZE 43
#define SPCR_ADDRESS 44
#define SPCR_BAUD 58
#define SPCR_SIZE 80

#define FIRST_PORT 0x100 /* below lie the timer, the interrupt controller and the like */
#define LAST_PORT 0xfff8

/* The checksum is not looked at: a wrong one is no reason to lose the console. */
bool spcr_parse(const u8 *table, size_t size, struct uart_place *place)
{
	static const u32 bauds[] = { [3] = 9600, [4] = 19200, [6] = 57600, [7] = 115200 };

	if (size < SPCR_SIZE || memcmp(table, "SPCR", 4) != 0 ||
	    le32(table + SPCR_LENGTH) < SPCR_SIZE)
		return false;

	u8 interface = table[SPCR_INTERFACE], access = table[SPCR_ACCESS_SIZE];

	if (interface != INTERFACE_16550 && interface != INTERFACE_16450 &&
	    interface != INTERFACE_16550_BY_ADDRESS)
		return false;
	*place = (struct uart_place){
		.address = le64(table + SPCR_ADDRESS),
		.baud = table[SPCR_BAUD] < COUNT(bauds) ? bauds[table[SPCR_BAUD]] : 0,
	};
	if (table[SPCR_SPACE] == SPACE_IO)
		return place->address >= FIRST_PORT && place->address <= LAST_PORT;
	if (table[SPCR_SPACE] != SPACE_MEMORY || access > 3)
		return false;

	/* Tables give the size of a register by either field. */
	unsigned stride = MAX(access ? 1U << (access - 1) : 1, table[SPCR_BIT_WIDTH] / 8U);

	place->stride = (u8)stride;
	return (stride == 1 || stride == 2 || stride == 4) && place->address > UINT16_MAX &&
	       place->address % stride == 0;
}
