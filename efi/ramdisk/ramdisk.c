/*
 * The program by which `pmucheck run` starts the firmware. It offers the stick, which the host has
 * put into the memory of an ivshmem device, as a disk, and boots it. QEMU's own disks finish their
 * work on the host's clock, so no two runs from them are alike.
 *
 * Any load options make the disk read-only.
 */
#include "efi/boot.h"

#define SECTOR 512
#define MBR_FIRST_SECTOR 454 /* of the first partition */
#define MBR_SECTOR_COUNT 458
#define PARTITION_NODE_SIZE 42
#define MBR_SIGNATURE_OFFSET 510

#define IVSHMEM_IDS 0x11101af4 /* device and vendor */
#define PCI_IDS 0
#define PCI_BAR2 6 /* in words of 32 bits */
#define BAR_FLAGS 0xf
#define HANDLES_MAX 64

static u8 *stick;
static EFI_BLOCK_IO_MEDIA media = { .MediaPresent = TRUE, .BlockSize = SECTOR };

static EFI_STATUS EFIAPI reset(EFI_BLOCK_IO *disk, BOOLEAN thoroughly)
{
	(void)disk, (void)thoroughly;
	return EFI_SUCCESS;
}

static bool is_inside(EFI_LBA sector, UINTN size)
{
	return sector <= media.LastBlock && size <= (media.LastBlock + 1 - sector) * SECTOR;
}

/* A word at a time, which costs an emulator least. */
static void copy_sectors(u64 *to, const u64 *from, UINTN size)
{
	for (UINTN i = 0; i < size / sizeof(u64); i++)
		to[i] = from[i];
}

static EFI_STATUS EFIAPI read(EFI_BLOCK_IO *disk, UINT32 id, EFI_LBA sector, UINTN size, void *to)
{
	(void)disk, (void)id;
	if (!is_inside(sector, size))
		return EFI_INVALID_PARAMETER;
	copy_sectors(to, (u64 *)(stick + sector * SECTOR), size);
	return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI write(EFI_BLOCK_IO *disk, UINT32 id, EFI_LBA sector, UINTN size,
			       void *from)
{
	(void)disk, (void)id;
	if (media.ReadOnly)
		return EFI_WRITE_PROTECTED;
	if (!is_inside(sector, size))
		return EFI_INVALID_PARAMETER;
	copy_sectors((u64 *)(stick + sector * SECTOR), from, size);
	return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI flush(EFI_BLOCK_IO *disk)
{
	(void)disk;
	return EFI_SUCCESS;
}

/* The memory of the first ivshmem device that holds a partition table, or NULL. */
static u8 *find_stick(void)
{
	EFI_GUID guid = EFI_PCI_IO_PROTOCOL_GUID;
	EFI_HANDLE handles[HANDLES_MAX];
	size_t count = handles_with(guid, handles, COUNT(handles));

	for (size_t i = 0; i < count; i++) {
		EFI_PCI_IO_PROTOCOL *pci = protocol_on(handles[i], guid);
		u32 config[PCI_BAR2 + 2];

		if (pci->Pci.Read(pci, EfiPciIoWidthUint32, 0, COUNT(config), config) ||
		    config[PCI_IDS] != IVSHMEM_IDS ||
		    pci->Attributes(pci, EfiPciIoAttributeOperationEnable,
				    EFI_PCI_IO_ATTRIBUTE_MEMORY, NULL))
			continue;

		u8 *memory = (u8 *)(uintptr_t)(le64((u8 *)&config[PCI_BAR2]) & ~(u64)BAR_FLAGS);

		if (le16(memory + MBR_SIGNATURE_OFFSET) == 0xaa55)
			return memory;
	}
	return NULL;
}

static void offer_disk(void)
{
	static EFI_BLOCK_IO disk = {
		EFI_BLOCK_IO_PROTOCOL_REVISION, &media, reset, read, write, flush
	};
	static struct {
		VENDOR_DEVICE_PATH disk;
		EFI_DEVICE_PATH end;
	} path = {
		.disk.Header = { HARDWARE_DEVICE_PATH, HW_VENDOR_DP, { sizeof(path.disk) } },
		.disk.Guid = { 0x6d1c7f0e,
			       0x52b4,
			       0x4a39,
			       { 0x9e, 0x61, 0x0c, 0x8d, 0x27, 0xf3, 0xa5, 0x4b } },
		.end = { END_DEVICE_PATH_TYPE,
			 END_ENTIRE_DEVICE_PATH_SUBTYPE,
			 { sizeof(path.end) } },
	};
	EFI_HANDLE device = NULL;

	media.LastBlock = le32(stick + MBR_FIRST_SECTOR) + le32(stick + MBR_SECTOR_COUNT) - 1;
	if (!boot->InstallMultipleProtocolInterfaces(
		    &device, &(EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID, &path,
		    &(EFI_GUID)EFI_BLOCK_IO_PROTOCOL_GUID, &disk, NULL))
		boot->ConnectController(device, NULL, NULL, TRUE);
}

static void boot_volume(EFI_HANDLE volume)
{
	struct {
		u8 volume[sizeof(VENDOR_DEVICE_PATH) + PARTITION_NODE_SIZE];
		EFI_DEVICE_PATH file;
		CHAR16 name[22];
		EFI_DEVICE_PATH end;
	} path = {
		.file = { MEDIA_DEVICE_PATH,
			  MEDIA_FILEPATH_DP,
			  { sizeof(path.file) + sizeof(path.name) } },
		.name = L"\\EFI\\BOOT\\BOOTX64.EFI",
		.end = { END_DEVICE_PATH_TYPE,
			 END_ENTIRE_DEVICE_PATH_SUBTYPE,
			 { sizeof(path.end) } },
	};
	EFI_HANDLE program;

	memcpy(path.volume, PROTOCOL_ON(volume, EFI_DEVICE_PATH_PROTOCOL_GUID),
	       sizeof(path.volume));
	if (!boot->LoadImage(FALSE, image, (EFI_DEVICE_PATH *)&path, NULL, 0, &program))
		boot->StartImage(program, NULL, NULL);
}

static void boot_disk(void)
{
	EFI_HANDLE volumes[HANDLES_MAX];
	size_t count =
		handles_with((EFI_GUID)EFI_SIMPLE_FILE_SYSTEM_PROTOCOL_GUID, volumes, HANDLES_MAX);

	for (size_t i = 0; i < count; i++)
		if (path_has(volumes[i], HARDWARE_DEVICE_PATH, HW_VENDOR_DP) &&
		    path_has(volumes[i], MEDIA_DEVICE_PATH, MEDIA_HARDDRIVE_DP))
			boot_volume(volumes[i]);
}

EFI_STATUS efi_main(EFI_HANDLE handle, EFI_SYSTEM_TABLE *table)
{
	image = handle;
	system_table = table;
	boot = table->BootServices;
	media.ReadOnly = our_image()->LoadOptionsSize > sizeof(CHAR16);
	stick = find_stick();
	if (stick) {
		offer_disk();
		boot_disk();
	}
	/* OVMF would go on to its shell, and the host would wait for its deadline. */
	table->RuntimeServices->ResetSystem(EfiResetShutdown, EFI_LOAD_ERROR, 0, NULL);
	return EFI_LOAD_ERROR;
}
