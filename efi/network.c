#include "efi/network.h"
#include "arch/x86/clock.h"

#define IPXE_PATIENCE_MICROSECONDS 60000000

/* iPXE's download protocol, which it puts on the device of each program that it starts. */
static const EFI_GUID ipxe_guid = {
	0x3eaeaebd, 0xdecf, 0x493b, { 0x9b, 0xd1, 0xcd, 0xb2, 0xde, 0xca, 0xe7, 0x19 }
};

struct download {
	u8 *data;
	size_t room, size;
	bool finished;
	EFI_STATUS status;
};

typedef EFI_STATUS EFIAPI on_data_t(struct download *, const void *data, UINTN size, UINTN offset);
typedef void EFIAPI on_finish_t(struct download *, EFI_STATUS status);

struct ipxe {
	EFI_STATUS(EFIAPI *start)
	(struct ipxe *, const char *uri, on_data_t *, on_finish_t *, struct download *,
	 void **file);
	EFI_STATUS(EFIAPI *abort)(struct ipxe *, void *file, EFI_STATUS status);
	EFI_STATUS(EFIAPI *poll)(struct ipxe *);
};

bool network_is_ipxe(void)
{
	return protocol_on(our_device(), ipxe_guid);
}

static EFI_STATUS EFIAPI on_data(struct download *d, const void *data, UINTN size, UINTN offset)
{
	if (size && offset < d->room) {
		size = MIN(size, d->room - offset);
		memcpy(d->data + offset, data, size);
		d->size = MAX(d->size, offset + size);
	}
	return EFI_SUCCESS;
}

static void EFIAPI on_finish(struct download *d, EFI_STATUS status)
{
	d->status = status;
	d->finished = true;
}

/* iPXE resolves a bare name against the address of the program that is running. */
static EFI_STATUS read_by_ipxe(const char *name, void *data, size_t *size)
{
	struct ipxe *ipxe = protocol_on(our_device(), ipxe_guid);
	struct download download = { .data = data, .room = *size };
	u64 end = deadline_in(IPXE_PATIENCE_MICROSECONDS);
	void *file;

	if (ipxe->start(ipxe, name, on_data, on_finish, &download, &file))
		return EFI_NOT_FOUND; /* we came from no server */
	while (!download.finished && !deadline_passed(end))
		ipxe->poll(ipxe);
	if (!download.finished) {
		ipxe->abort(ipxe, file, EFI_TIMEOUT);
		return EFI_TIMEOUT;
	}
	*size = download.size;
	return download.status == EFI_ACCESS_DENIED ? EFI_NOT_FOUND : download.status;
}

/* The answer that named our file. */
static const EFI_PXE_BASE_CODE_DHCPV4_PACKET *boot_answer(const EFI_PXE_BASE_CODE_MODE *mode)
{
	if (mode->PxeReplyReceived)
		return &mode->PxeReply.Dhcpv4;
	return mode->ProxyOfferReceived ? &mode->ProxyOffer.Dhcpv4 : &mode->DhcpAck.Dhcpv4;
}

static EFI_STATUS read_by_pxe(EFI_PXE_BASE_CODE *pxe, const char *name, void *data, size_t *size,
			      struct text *source)
{
	const EFI_PXE_BASE_CODE_DHCPV4_PACKET *answer = boot_answer(pxe->Mode);
	const char *file = (const char *)answer->BootpBootFile;
	EFI_IP_ADDRESS server = { 0 };
	char path[sizeof(answer->BootpBootFile) + 16];
	struct text text = TEXT(path);
	int folder = 0;
	UINT64 length = *size;

	for (int i = 0; i < (int)sizeof(answer->BootpBootFile) && file[i]; i++)
		if (file[i] == '/' || file[i] == '\\')
			folder = i + 1;
	text_add(&text, "%.*s%s", folder, file, name);
	text_add(source, "%s on the TFTP server", path);
	memcpy(&server, answer->BootpSiAddr, sizeof(answer->BootpSiAddr));

	EFI_STATUS status = pxe->Mtftp(pxe, EFI_PXE_BASE_CODE_TFTP_READ_FILE, data, FALSE, &length,
				       NULL, &server, (u8 *)path, NULL, FALSE);

	if (status == EFI_SUCCESS)
		*size = length;
	if (status == EFI_BUFFER_TOO_SMALL)
		return EFI_SUCCESS;
	/* Servers differ in the error that they give for a missing file. */
	return status == EFI_TFTP_ERROR ? EFI_NOT_FOUND : status;
}

EFI_STATUS network_read(const char *name, void *data, size_t *size, struct text *source)
{
	EFI_PXE_BASE_CODE *pxe = PROTOCOL_ON(our_device(), EFI_PXE_BASE_CODE_PROTOCOL_GUID);

	if (network_is_ipxe()) {
		text_add(source, "%s beside the program, through iPXE", name);
		return read_by_ipxe(name, data, size);
	}
	if (pxe && pxe->Mode->Started && !pxe->Mode->UsingIpv6 && pxe->Mode->DhcpAckReceived)
		return read_by_pxe(pxe, name, data, size, source);

	const char *way = path_has(our_device(), MESSAGING_DEVICE_PATH, MSG_URI_DP) ? "HTTP boot"
			  : pxe && pxe->Mode->UsingIpv6 ? "PXE over IPv6"
							: "a start from memory";

	text_add(source, "%s can be read after %s", name, way);
	return EFI_NO_MEDIA;
}
