/* ACPI's Multiple APIC Description Table: the CPUs that an OS would start. */
#ifndef EFI_TABLES_MADT_H
#define EFI_TABLES_MADT_H

#include "lib/base.h"

/* How many CPUs are marked as enabled. Empty sockets and repeated entries do not count. */
u32 madt_cpu_count(const u8 *table, size_t size);

bool madt_has_cpu(const u8 *table, size_t size, u32 apic_id);

#endif
