/* Any bytes, as a file, as words and as load options. What is accepted must read back the same. */
#include <assert.h>

#include "efi/load_options.h"
#include "lib/settings.h"

static struct settings first, second;
static char buffer[SETTINGS_FILE_MAX];

static void read_back(void)
{
	struct text file = TEXT(buffer);

	settings_write(&first, &file);
	settings_init(&second);
	assert(settings_read_file(&second, "copy", (const u8 *)buffer, file.length));
	assert(first.seed == second.seed && first.soak == second.soak &&
	       first.serial == second.serial && first.exit == second.exit);
	for (u32 cpu = 0; cpu < 4; cpu++)
		assert(settings_has_cpu(&first, cpu) == settings_has_cpu(&second, cpu));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct text words;

	settings_init(&first);
	if (settings_read_file(&first, "file", data, size))
		read_back();
	words = TEXT(buffer);
	if (!load_options_words(data, size, &words) && size)
		text_add(&words, "%.*s", (int)size, (const char *)data);
	settings_init(&first);
	if (settings_read_words(&first, "words", buffer))
		read_back();
	return 0;
}
