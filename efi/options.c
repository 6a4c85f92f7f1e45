#include "efi/options.h"
#include "efi/boot.h"
#include "efi/load_options.h"
#include "efi/network.h"
#include "efi/stick.h"
#include "lib/platform.h"

#define BUFFER_SIZE (SETTINGS_FILE_MAX + 1) /* one more, to notice a file that is too large */

static const EFI_SHELL_PARAMETERS_PROTOCOL *shell(void)
{
	return PROTOCOL_ON(image, EFI_SHELL_PARAMETERS_PROTOCOL_GUID);
}

bool options_from_shell(void)
{
	return shell();
}

static void read_file(struct settings *settings, u8 *buffer)
{
	size_t size = BUFFER_SIZE;
	EFI_STATUS status = stick_read(STICK_CONFIG, buffer, &size);

	if (status == EFI_NO_MEDIA)
		status = network_read(STICK_CONFIG, buffer, &size);
	if (status == EFI_SUCCESS) {
		settings_read_file(settings, STICK_CONFIG, buffer, size);
		return;
	}
	if (status != EFI_NOT_FOUND && status != EFI_NO_MEDIA)
		settings_refuse(settings, STICK_CONFIG, "cannot be read (EFI error %u)",
				(u32)status);
	/* Windows hides the ending that Notepad adds. */
	size = 0;
	if (stick_read(STICK_CONFIG ".txt", buffer, &size) == EFI_SUCCESS)
		settings_refuse(settings, STICK_CONFIG ".txt", "rename it to " STICK_CONFIG);
}

static void add_arguments(struct text *words)
{
	for (UINTN i = 1; i < shell()->Argc; i++) {
		text_add(words, " \"");
		for (const CHAR16 *c = shell()->Argv[i]; *c; c++)
			if (*c != '"')
				text_add(words, "%c", MIN(*c, 0xff));
		text_add(words, "\"");
	}
}

void options_read(struct settings *settings)
{
	const EFI_LOADED_IMAGE *loaded = PROTOCOL_ON(image, EFI_LOADED_IMAGE_PROTOCOL_GUID);
	char *buffer = platform_alloc(BUFFER_SIZE);

	settings_init(settings);
	if (!buffer) {
		settings_refuse(settings, NULL, "no memory to read the settings");
		return;
	}
	read_file(settings, (u8 *)buffer);

	struct text words = text_in(buffer, BUFFER_SIZE);
	const char *source = shell() ? "arguments" : "load options";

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
}
