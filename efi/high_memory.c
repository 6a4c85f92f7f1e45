/* Firmware allocates below 4 GiB if it can, so the highest memory is asked for by its address. */
#include "efi/boot.h"
#include "lib/platform.h"

#define MEMORY_SPECIFIC_PURPOSE 0x40000 /* set aside for a device or an application */

static bool is_plain_memory(const EFI_MEMORY_DESCRIPTOR *range)
{
	return range->Type == EfiConventionalMemory && range->Attribute & EFI_MEMORY_WB &&
	       !(range->Attribute & MEMORY_SPECIFIC_PURPOSE);
}

/* The start of the last `pages` of the highest free range that has as many; 0 if none does. */
static EFI_PHYSICAL_ADDRESS highest_free(UINTN pages)
{
	EFI_PHYSICAL_ADDRESS highest = 0;
	UINTN size = 0, key, step;
	UINT32 version;
	u8 *map;

	boot->GetMemoryMap(&size, NULL, &key, &step, &version);
	size += PAGE_SIZE; /* the allocation below can add ranges */
	if (boot->AllocatePool(EfiLoaderData, size, (void **)&map))
		return 0;
	if (boot->GetMemoryMap(&size, (void *)map, &key, &step, &version))
		size = 0;
	for (UINTN at = 0; at < size; at += step) {
		const EFI_MEMORY_DESCRIPTOR *range = (const void *)(map + at);

		if (is_plain_memory(range) && range->NumberOfPages >= pages)
			highest = MAX(highest, range->PhysicalStart +
						       (range->NumberOfPages - pages) * PAGE_SIZE);
	}
	boot->FreePool(map);
	return highest;
}

void *platform_alloc_high(size_t size)
{
	UINTN pages = EFI_SIZE_TO_PAGES(size);
	EFI_PHYSICAL_ADDRESS address = highest_free(pages);

	if (!address || boot->AllocatePages(AllocateAddress, EfiLoaderData, pages, &address))
		return platform_alloc(size);
	return (void *)address;
}
