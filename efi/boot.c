#include "efi/boot.h"
#include "lib/report.h"

#define RSDP_REVISION 15
#define RSDP_RSDT 16
#define RSDP_XSDT 24
#define ACPI_LENGTH 4
#define ACPI_HEADER_SIZE 36

EFI_HANDLE image;
EFI_SYSTEM_TABLE *system_table;
EFI_BOOT_SERVICES *boot;

static char notes[768];

void *protocol_on(EFI_HANDLE handle, EFI_GUID guid)
{
	void *interface;

	return handle && !boot->HandleProtocol(handle, &guid, &interface) ? interface : NULL;
}

size_t handles_with(EFI_GUID guid, EFI_HANDLE *found, size_t most)
{
	EFI_HANDLE *handles;
	UINTN count;

	if (boot->LocateHandleBuffer(ByProtocol, &guid, NULL, &count, &handles))
		return 0;
	count = MIN(count, most);
	memcpy(found, handles, count * sizeof(*found));
	boot->FreePool(handles);
	return count;
}

const u8 *system_entry(EFI_GUID guid)
{
	for (UINTN i = 0; i < system_table->NumberOfTableEntries; i++)
		if (!memcmp(&system_table->ConfigurationTable[i].VendorGuid, &guid, sizeof(guid)))
			return system_table->ConfigurationTable[i].VendorTable;
	return NULL;
}

const u8 *acpi_table(const char signature[4], size_t *size)
{
	const u8 *rsdp = system_entry((EFI_GUID)ACPI_20_TABLE_GUID);

	if (!rsdp)
		rsdp = system_entry((EFI_GUID)ACPI_TABLE_GUID);
	if (!rsdp)
		return NULL;

	bool wide = rsdp[RSDP_REVISION] >= 2 && le64(rsdp + RSDP_XSDT);
	const u8 *list =
		(const u8 *)(uintptr_t)(wide ? le64(rsdp + RSDP_XSDT) : le32(rsdp + RSDP_RSDT));
	size_t step = wide ? sizeof(u64) : sizeof(u32);

	for (size_t at = ACPI_HEADER_SIZE; list && at + step <= le32(list + ACPI_LENGTH);
	     at += step) {
		const u8 *table = (const u8 *)(uintptr_t)(wide ? le64(list + at) : le32(list + at));

		if (table && !memcmp(table, signature, 4)) {
			*size = le32(table + ACPI_LENGTH);
			return table;
		}
	}
	return NULL;
}

const EFI_LOADED_IMAGE *our_image(void)
{
	return PROTOCOL_ON(image, EFI_LOADED_IMAGE_PROTOCOL_GUID);
}

EFI_HANDLE our_device(void)
{
	return our_image() ? our_image()->DeviceHandle : NULL;
}

bool is_path_node(const EFI_DEVICE_PATH *node)
{
	return !IsDevicePathEndType(node) && le16(node->Length) >= sizeof(*node);
}

bool path_has(EFI_HANDLE handle, u8 type, u8 subtype)
{
	EFI_DEVICE_PATH *node = PROTOCOL_ON(handle, EFI_DEVICE_PATH_PROTOCOL_GUID);

	for (; node && is_path_node(node); node = NextDevicePathNode(node))
		if (node->Type == type && node->SubType == subtype)
			return true;
	return false;
}

bool starts_with(const char *line, const char *start)
{
	return !strncmp(line, start, strlen(start));
}

CHAR16 *widen(CHAR16 *to, size_t count, const char *from)
{
	size_t length = MIN(strlen(from), count - 1);

	for (size_t i = 0; i < length; i++)
		to[i] = (u8)from[i];
	to[length] = 0;
	return to;
}

void note(const char *format, ...)
{
	struct text text = { notes, sizeof(notes), strlen(notes) };
	va_list args;

	va_start(args, format);
	text_vadd(&text, format, args);
	va_end(args);
	text_add(&text, "\n");
}

void notes_print(void)
{
	char kept[sizeof(notes)]; /* printing may add another */
	struct span rest = span_of(memcpy(kept, notes, sizeof(kept)));

	notes[0] = '\0';
	while (rest.length) {
		struct span line = span_cut(&rest, '\n');

		report_line("# note: %.*s", SPAN_ARGS(line));
	}
}
