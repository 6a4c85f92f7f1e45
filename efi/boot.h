/* The firmware's services, and the small helpers that every file here uses. */
#ifndef EFI_BOOT_H
#define EFI_BOOT_H

#include "lib/text.h"

#include <efi.h>

extern EFI_HANDLE image;
extern EFI_SYSTEM_TABLE *system_table;
extern EFI_BOOT_SERVICES *boot;

/* The interface, or NULL. */
void *protocol_on(EFI_HANDLE handle, EFI_GUID guid);
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a braced initialiser */
#define PROTOCOL_ON(handle, guid) protocol_on(handle, (EFI_GUID)guid)

/* Up to `most` handles that have the protocol. Returns how many. */
size_t handles_with(EFI_GUID guid, EFI_HANDLE *found, size_t most);

/* An entry of the configuration table, or NULL. */
const u8 *system_entry(EFI_GUID guid);

/* The first ACPI table with this signature, or NULL. */
const u8 *acpi_table(const char signature[4], size_t *size);

/* False at the end of a device path. */
bool is_path_node(const EFI_DEVICE_PATH *node);

/* Whether the handle's device path has a node of that kind. */
bool path_has(EFI_HANDLE handle, u8 type, u8 subtype);

/* How we were loaded, and from which device. Either may be NULL. */
const EFI_LOADED_IMAGE *our_image(void);
EFI_HANDLE our_device(void);

bool starts_with(const char *line, const char *start);

/* ASCII to UCS-2, cut to fit. */
CHAR16 *widen(CHAR16 *to, size_t count, const char *from);
#define WIDEN(array, from) widen(array, COUNT(array), from)

/* Keeps a remark for the report. notes_print sends those kept so far. */
void note(const char *format, ...) PRINTF(1, 2);
void notes_print(void);

#endif
