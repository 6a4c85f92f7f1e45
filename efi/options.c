#include "efi/options.h"
#include "efi/boot.h"
#include "efi/load_options.h"
#include "efi/network.h"
#include "efi/stick.h"
#include "lib/report.h"

/* One byte more, to notice a file that is too large. */
static char buffer[SETTINGS_FILE_MAX + 1];

static char file_source[REPORT_LINE_MAX]; /* where the file was found, or where it was not */
static const char *words_source;	  /* NULL if no words were given */
static bool has_file;

static const EFI_SHELL_PARAMETERS_PROTOCOL *shell(void)
{
	return PROTOCOL_ON(image, EFI_SHELL_PARAMETERS_PROTOCOL_GUID);
}

bool options_from_shell(void)
{
	return shell();
}

/* The folder that we were loaded from, such as \EFI\BOOT\, followed by `name`. */
static void path_beside_program(const char *name, struct text *path)
{
	EFI_DEVICE_PATH *node = our_image() ? our_image()->FilePath : NULL;

	for (; node && is_path_node(node); node = NextDevicePathNode(node)) {
		if (node->Type != MEDIA_DEVICE_PATH || node->SubType != MEDIA_FILEPATH_DP)
			continue;

		const u8 *at = (const u8 *)(node + 1), *end = (const u8 *)NextDevicePathNode(node);

		if (!path->length || path->data[path->length - 1] != '\\')
			text_add(path, "%s", at < end && *at == '\\' ? "" : "\\");
		for (; at + 1 < end && le16(at); at += 2)
			text_add(path, "%c", *at);
	}
	while (path->length && path->data[path->length - 1] != '\\')
		path->length--;
	text_add(path, "%s", name);
}

static EFI_STATUS read_from_volume(const char *name, size_t *size, struct text *source)
{
	char beside[STICK_PATH_MAX];
	struct text path = TEXT(beside);
	EFI_STATUS status = stick_read(name, buffer, size);

	if (status == EFI_NOT_FOUND) {
		path_beside_program(name, &path);
		status = stick_read(beside, buffer, size);
	}
	if (status != EFI_NO_MEDIA)
		text_add(source, "%s on the boot volume", !status && path.length ? beside : name);
	return status;
}

static void read_file(struct settings *settings)
{
	struct text source = TEXT(file_source);
	size_t size = sizeof(buffer);
	EFI_STATUS status = read_from_volume(STICK_CONFIG, &size, &source);

	/* iPXE gives us a volume too, which holds only the files that its script has fetched. */
	if (status == EFI_NO_MEDIA || (status == EFI_NOT_FOUND && network_is_ipxe())) {
		source = TEXT(file_source);
		status = network_read(STICK_CONFIG, buffer, &size, &source);
	}
	has_file = status == EFI_SUCCESS;
	if (has_file) {
		settings_read_file(settings, STICK_CONFIG, (const u8 *)buffer, size);
		return;
	}
	if (status != EFI_NOT_FOUND && status != EFI_NO_MEDIA)
		settings_refuse(settings, file_source, "cannot be read (EFI error %u)",
				(u32)status);

	/* Windows hides the ending that Notepad adds. */
	char place[STICK_PATH_MAX];

	source = TEXT(place);
	size = 0;
	if (read_from_volume(STICK_CONFIG ".txt", &size, &source) == EFI_SUCCESS)
		settings_refuse(settings, STICK_CONFIG ".txt", "rename it to " STICK_CONFIG);
}

static void add_arguments(struct text *words)
{
	for (UINTN i = 1; i < shell()->Argc; i++) {
		text_add(words, " \"");
		for (const CHAR16 *c = shell()->Argv[i]; *c; c++)
			if (*c != '"')
				add_as_utf8(words, *c);
		text_add(words, "\"");
	}
}

static void read_words(struct settings *settings)
{
	const EFI_LOADED_IMAGE *loaded = our_image();
	const char *source = shell() ? "arguments" : "load options";
	struct text words = TEXT(buffer);

	if (shell())
		add_arguments(&words);
	else if (loaded && loaded->LoadOptions &&
		 (loaded->LoadOptionsSize > SETTINGS_FILE_MAX ||
		  !load_options_words(loaded->LoadOptions, loaded->LoadOptionsSize, &words)))
		note("ignored %u bytes of load options that are not KEY=VALUE text",
		     loaded->LoadOptionsSize);
	if (words.length == SETTINGS_FILE_MAX)
		settings_refuse(settings, source, "too long");
	settings_read_words(settings, source, buffer);
	if (settings->seen)
		words_source = source;
}

void options_read(struct settings *settings)
{
	settings_init(settings);
	read_file(settings);
	read_words(settings);
}

void options_describe(void)
{
	if (has_file && words_source)
		report_line("# config: %s, then %s", file_source, words_source);
	else if (has_file)
		report_line("# config: %s", file_source);
	else
		report_line("# config: %s; no %s", words_source ? words_source : "defaults",
			    file_source);
}
