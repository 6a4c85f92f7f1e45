#include "efi/serial.h"
#include "efi/boot.h"
#include "efi/serial_io.h"
#include "efi/uart.h"
#include "lib/report.h"

#define PORTS_MAX 4
#define HANDLES_MAX 16
#define STALLS_MAX 3 /* lines in a row that a port may refuse */
#define COM1 0x3f8
#define COM2 0x2f8

static struct port {
	SERIAL_IO_INTERFACE *protocol; /* or else: */
	struct uart uart;
	unsigned stalls;
} ports[PORTS_MAX];
static size_t count;
static const char *source;

/* Writing to a mistyped address in RAM would corrupt it. */
static bool is_memory(u64 address)
{
	UINTN size = 0, key, step = 0;
	u32 version;
	u8 *map;
	bool found = false;

	boot->GetMemoryMap(&size, NULL, &key, &step, &version);
	size += KIB(1);
	if (boot->AllocatePool(EfiLoaderData, size, (void **)&map))
		return true;
	if (boot->GetMemoryMap(&size, (void *)map, &key, &step, &version))
		size = 0;
	for (UINTN at = 0; at < size && step; at += step) {
		const EFI_MEMORY_DESCRIPTOR *range = (void *)(map + at);

		found |= range->Type != EfiMemoryMappedIO && range->Type != EfiReservedMemoryType &&
			 (address - range->PhysicalStart) / EFI_PAGE_SIZE < range->NumberOfPages;
	}
	boot->FreePool(map);
	return found;
}

static void add_uart(struct uart_place place)
{
	if ((!place.stride || !is_memory(place.address)) && uart_open(&ports[count].uart, place))
		count++;
}

static void find_by_setting(const struct settings *s)
{
	if (!s->serial)
		return;
	add_uart((struct uart_place){ s->serial, s->serial > UINT16_MAX ? (u8)s->serial_stride : 0,
				      0 });
	if (!count)
		note("serial: no UART answers at 0x%llx", s->serial);
}

/* In doubt it is, so that no line is doubled. */
static bool is_same(const struct port *port, SERIAL_IO_INTERFACE *protocol)
{
	u32 before, after;

	if (port->protocol)
		return port->protocol == protocol;
	if (protocol->GetControl(protocol, &before))
		return true;
	uart_flip_rts(&port->uart);

	EFI_STATUS status = protocol->GetControl(protocol, &after);

	uart_flip_rts(&port->uart);
	return status || (before ^ after) & EFI_SERIAL_REQUEST_TO_SEND;
}

static void add_protocol(EFI_HANDLE handle)
{
	SERIAL_IO_INTERFACE *protocol = PROTOCOL_ON(handle, EFI_SERIAL_IO_PROTOCOL_GUID);

	for (size_t i = 0; i < count && protocol; i++)
		if (is_same(&ports[i], protocol))
			return;
	if (protocol && count < PORTS_MAX)
		ports[count++].protocol = protocol;
}

/* The ports that the firmware redirects its own console to. */
static void add_redirected(void)
{
	EFI_HANDLE handles[HANDLES_MAX], port;
	size_t found =
		handles_with((EFI_GUID)EFI_SIMPLE_TEXT_OUTPUT_PROTOCOL_GUID, handles, HANDLES_MAX);

	for (size_t i = 0; i < found; i++) {
		EFI_DEVICE_PATH *path = PROTOCOL_ON(handles[i], EFI_DEVICE_PATH_PROTOCOL_GUID);

		if (path &&
		    !boot->LocateDevicePath(&(EFI_GUID)EFI_SERIAL_IO_PROTOCOL_GUID, &path, &port))
			add_protocol(port);
	}
}

static void find_by_spcr(const struct settings *s)
{
	size_t size;
	const u8 *table = acpi_table("SPCR", &size);
	struct uart_place place;

	(void)s;
	if (table && spcr_parse(table, size, &place))
		add_uart(place);
	/* Servers may describe an OS management port there, with serial-over-LAN on another. */
	if (count)
		add_redirected();
}

static void find_by_protocol(const struct settings *s)
{
	EFI_HANDLE handles[HANDLES_MAX];

	(void)s;
	add_redirected();

	size_t found =
		count ? 0
		      : handles_with((EFI_GUID)EFI_SERIAL_IO_PROTOCOL_GUID, handles, HANDLES_MAX);

	for (size_t i = 0; i < found; i++)
		add_protocol(handles[i]);
}

static void find_by_probe(const struct settings *s)
{
	(void)s;
	add_uart((struct uart_place){ .address = COM1 });
	add_uart((struct uart_place){ .address = COM2 });
}

bool serial_open(const struct settings *settings)
{
	static const struct {
		const char *source;
		void (*find)(const struct settings *);
	} ways[] = {
		{ "setting", find_by_setting },
		{ "SPCR", find_by_spcr },
		{ "Serial I/O", find_by_protocol },
		{ "probe", find_by_probe },
	};

	for (size_t i = 0; i < COUNT(ways) && !count; i++) {
		source = ways[i].source;
		ways[i].find(settings);
	}
	return serial_put_line(""); /* ends whatever the firmware was printing */
}

void serial_describe(void)
{
	char line[96];
	struct text text = TEXT(line);
	size_t direct = 0;

	for (; direct < count && !ports[direct].protocol; direct++)
		text_add(&text, ", 0x%llx", ports[direct].uart.place.address);
	if (count > direct)
		text_add(&text, ", %zu %sport%s", count - direct, direct ? "redirected " : "",
			 count - direct > 1 ? "s" : "");
	report_line("# console: %s%s", count ? source : "the firmware's; no serial port was found",
		    line);
}

static bool write_port(const struct port *port, char *data, size_t size)
{
	return port->protocol ? serial_io_write(port->protocol, data, size)
			      : uart_write(&port->uart, data, size);
}

bool serial_put_line(const char *line)
{
	char data[REPORT_LINE_MAX + 3];
	struct text text = TEXT(data);
	bool any = false;

	text_add(&text, "%s\r\n", line);
	for (struct port *port = ports; port < ports + count; port++) {
		if (port->stalls == STALLS_MAX)
			continue;
		port->stalls = write_port(port, data, text.length) ? 0 : port->stalls + 1;
		any = true;
	}
	return any;
}

void serial_close(void)
{
	for (size_t i = 0; i < count; i++)
		if (!ports[i].protocol)
			uart_close(&ports[i].uart);
}
