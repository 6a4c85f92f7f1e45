#include "host/cli/image/config.h"

#include "host/cli/files.h"

static void require_valid(const struct settings *s)
{
	if (s->error[0])
		cli_die(STATUS_USAGE, "%s", s->error);
}

struct settings *config_new(void)
{
	struct settings *s = g_new(struct settings, 1);

	settings_init(s);
	return s;
}

void config_add_file(struct settings *s, const char *path)
{
	g_autoptr(GBytes) file = files_read(path, SETTINGS_FILE_MAX);
	g_autofree char *name = g_path_get_basename(path);

	settings_read_file(s, name, g_bytes_get_data(file, NULL), g_bytes_get_size(file));
	require_valid(s);
}

void config_add_words(struct settings *s, const char *source, const char *words)
{
	settings_read_words(s, source, words);
	require_valid(s);
}

void config_add_arguments(struct settings *s, char *const *pairs)
{
	settings_begin_source(s);
	for (; *pairs; pairs++) {
		struct span value = span_of(*pairs);
		struct span key = span_cut(&value, '=');

		if (!strchr(*pairs, '='))
			cli_die(STATUS_USAGE, "'%s' is not KEY=VALUE (see --help)", *pairs);
		settings_set(s, NULL, key, span_trim(value));
	}
	settings_end_source(s);
	require_valid(s);
}

void config_vet_output_name(const char *option, const char *name)
{
	g_autofree char *before = g_strndup(name, strcspn(name, "="));
	bool is_setting = false;

	for (enum setting_key key = KEY_NONE + 1; key < KEY_COUNT && strchr(name, '='); key++)
		is_setting |= !g_ascii_strcasecmp(before, settings_key_name(key));
	if (is_setting || name[0] == '-')
		cli_die(STATUS_USAGE, "%s needs a name, and '%s' is %s; write ./%s if you mean it",
			option, name, is_setting ? "a setting" : "an option", name);
}

char *config_as_file(const struct settings *s)
{
	struct text file = text_in(g_malloc(SETTINGS_FILE_MAX), SETTINGS_FILE_MAX);

	settings_write(s, &file);
	return file.data;
}

char *config_as_words(const struct settings *s)
{
	GString *words = g_string_new(NULL);

	for (enum setting_key key = KEY_NONE + 1; key < KEY_COUNT; key++) {
		const char *quote = strchr(s->value[key], ' ') ? "\"" : "";

		if (s->value[key][0])
			g_string_append_printf(words, "%s%s=%s%s%s", words->len ? " " : "",
					       settings_key_name(key), quote, s->value[key], quote);
	}
	return g_string_free(words, FALSE);
}
