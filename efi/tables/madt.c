#include "efi/tables/madt.h"

#define FIRST_ENTRY 44
#define TABLE_MAX KIB(256) /* 8,192 CPUs, each with an x2APIC entry and an NMI entry */
#define ENTRY_TYPE 0
#define ENTRY_LENGTH 1
#define FLAG_ENABLED BIT(0)

#define TYPE_XAPIC 0
#define XAPIC_ID 3
#define XAPIC_FLAGS 4
#define XAPIC_SIZE 8
#define XAPIC_NO_ID 0xff

#define TYPE_X2APIC 9
#define X2APIC_ID 4
#define X2APIC_FLAGS 8
#define X2APIC_SIZE 16

#define NO_ID UINT32_MAX

struct cursor {
	const u8 *table;
	size_t size, at;
};

static struct cursor first_entry(const u8 *table, size_t size)
{
	return (struct cursor){ table, MIN(size, TABLE_MAX), FIRST_ENTRY };
}

/* The APIC id of an entry for an enabled CPU, or NO_ID. */
static u32 enabled_id(const u8 *entry)
{
	if (entry[ENTRY_TYPE] == TYPE_XAPIC && entry[ENTRY_LENGTH] >= XAPIC_SIZE &&
	    entry[XAPIC_FLAGS] & FLAG_ENABLED && entry[XAPIC_ID] != XAPIC_NO_ID)
		return entry[XAPIC_ID];
	if (entry[ENTRY_TYPE] == TYPE_X2APIC && entry[ENTRY_LENGTH] >= X2APIC_SIZE &&
	    entry[X2APIC_FLAGS] & FLAG_ENABLED)
		return le32(entry + X2APIC_ID);
	return NO_ID;
}

/* The next entry for an enabled CPU. NULL at the end of the table, or where it is damaged. */
static const u8 *next_cpu(struct cursor *c)
{
	while (c->at + ENTRY_LENGTH < c->size) {
		const u8 *entry = c->table + c->at;

		if (entry[ENTRY_LENGTH] <= ENTRY_LENGTH || entry[ENTRY_LENGTH] > c->size - c->at)
			break;
		c->at += entry[ENTRY_LENGTH];
		if (enabled_id(entry) != NO_ID)
			return entry;
	}
	return NULL;
}

bool madt_has_cpu(const u8 *table, size_t size, u32 apic_id)
{
	struct cursor c = first_entry(table, size);

	for (const u8 *entry; (entry = next_cpu(&c));)
		if (enabled_id(entry) == apic_id)
			return true;
	return false;
}

static bool has_xapic_cpus(struct cursor c)
{
	for (const u8 *entry; (entry = next_cpu(&c));)
		if (entry[ENTRY_TYPE] == TYPE_XAPIC)
			return true;
	return false;
}

u32 madt_cpu_count(const u8 *table, size_t size)
{
	struct cursor c = first_entry(table, size);
	bool has_xapic = has_xapic_cpus(c);
	u32 count = 0;

	for (const u8 *entry; (entry = next_cpu(&c));) {
		u32 id = enabled_id(entry);

		/* ACPI gives ids below 255 to xAPIC entries. Some servers add stray x2APIC ones. */
		if (has_xapic && entry[ENTRY_TYPE] == TYPE_X2APIC && id < XAPIC_NO_ID)
			continue;
		count += !madt_has_cpu(table, (size_t)(entry - table), id);
	}
	return count;
}
