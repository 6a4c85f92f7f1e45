/* The keys and their values. settings_file.c finds them in a file or a command line. */
#include "lib/settings.h"
#include "lib/ascii.h"
#include "lib/catalogue.h"
#include "lib/scenario.h"
#include "lib/selector.h"

#define DEFAULT_SEED 1
#define DEFAULT_PAUSE 30
#define SECONDS_MAX (366ULL * 24 * 3600)
#define QUOTED_MAX 60 /* of the user's text in a message */
#define QUOTED(span) (int)MIN((span).length, QUOTED_MAX), (span).at

static const char *const key_names[KEY_COUNT] = {
	[KEY_NONE] = "",
	[KEY_RUN] = "run",
	[KEY_SKIP] = "skip",
	[KEY_REQUIRE] = "require",
	[KEY_WAIVE] = "waive",
	[KEY_CPUS] = "cpus",
	[KEY_SEED] = "seed",
	[KEY_REPEAT] = "repeat",
	[KEY_SOAK] = "soak",
	[KEY_SOAK_ROUND] = "soak.round",
	[KEY_PT_CTL] = "pt.ctl",
	[KEY_PEBS_EVENT] = "pebs.event",
	[KEY_COUNT_EVENT] = "count.event",
	[KEY_PPC_EVENTS] = "ppc.events",
	[KEY_MIX_SCENARIO] = "mix.scenario",
	[KEY_SERIAL] = "serial",
	[KEY_DUMP] = "dump",
	[KEY_EXIT] = "exit",
	[KEY_PAUSE] = "pause",
	[KEY_TIMEOUT] = "timeout",
	[KEY_IDENTITY] = "identity",
	[KEY_LABEL] = "label",
};

const char *settings_key_name(enum setting_key key)
{
	return key_names[key];
}

void settings_init(struct settings *s)
{
	memset(s, 0, sizeof(*s));
	s->seed = DEFAULT_SEED;
	s->repeat = 1;
	s->pause = DEFAULT_PAUSE;
}

void settings_refuse(struct settings *s, const char *where, const char *format, ...)
{
	va_list args;

	if (s->error[0])
		return;

	struct text error = TEXT(s->error);

	if (where && where[0])
		text_add(&error, "%s: ", where);
	va_start(args, format);
	text_vadd(&error, format, args);
	va_end(args);
	for (char *c = s->error; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
}

/* Each parser stores a good value, or returns what the value should have been. */

static const char *parse_number(struct span value, u64 fallback, u64 most, u64 *to)
{
	u64 number = fallback;

	if (value.length && (!span_number(value, &number) || number > most))
		return most == SECONDS_MAX ? "a whole number of seconds, up to a year"
					   : "a whole number below 2^64";
	*to = number;
	return NULL;
}

static bool parse_choice(struct span value, const char *choices, unsigned *index)
{
	struct span list = span_of(choices), choice;

	for (*index = 0; span_next(&list, &choice); ++*index)
		if (!value.length ||
		    (value.length == choice.length && !strncmp(value.at, choice.at, value.length)))
			return true;
	return false;
}

static const char *parse_cpus(struct span value)
{
	struct span item;
	struct range range;
	bool any = !value.length || span_is(value, "all") || span_is(value, "boot");

	if (any)
		return NULL;
	while (span_next(&value, &item)) {
		any = span_range(item, span_number, &range) && range.last < MAX_CPUS;
		if (!any)
			break;
	}
	return any ? NULL : "all, boot, or a list such as 0,4-7, below 1024";
}

static const char *parse_serial(struct span value, struct settings *s)
{
	static const u16 com_ports[] = { 0x3f8, 0x2f8, 0x3e8, 0x2e8 };
	static const char expected[] = "auto, com1 to com4, a port such as 0x2f8, or ADDRESS[,1|4]";
	struct span first = span_cut(&value, ',');
	u64 address = 0, stride = 4;
	unsigned com;

	if (!first.length || span_is(first, "auto"))
		address = 0;
	else if (parse_choice(first, "com1,com2,com3,com4", &com))
		address = com_ports[com];
	else if (!span_number(first, &address) || address < 0x100 || address % 8)
		return expected;
	if (value.length && (address <= UINT16_MAX || !span_number(span_trim(value), &stride) ||
			     (stride != 1 && stride != 4)))
		return expected;
	s->serial = address;
	s->serial_stride = stride;
	return NULL;
}

static const char *parse_repeat(struct span value, struct settings *s)
{
	u64 times = 1;

	s->repeat_until_failure = span_is(value, "fail");
	if (!s->repeat_until_failure && (parse_number(value, 1, ~0ULL, &times) || !times))
		return "fail, or a whole number from 1";
	s->repeat = times;
	return NULL;
}

static const char *parse_scenario(struct span value)
{
	static struct scenario scenario;

	if (!value.length || scenario_parse(value, &scenario))
		return NULL;
	return "SEED/OPTIONS/STEPS in hexadecimal, as a failure prints it";
}

static const char *parse_value(struct settings *s, enum setting_key key, struct span value)
{
	unsigned choice;

	switch (key) {
	case KEY_CPUS:
		return parse_cpus(value);
	case KEY_SEED:
		return parse_number(value, DEFAULT_SEED, ~0ULL, &s->seed);
	case KEY_REPEAT:
		return parse_repeat(value, s);
	case KEY_SOAK:
		return parse_number(value, 0, SECONDS_MAX, &s->soak);
	case KEY_SOAK_ROUND:
		return parse_number(value, 0, ~0ULL, &s->soak_round);
	case KEY_PAUSE:
		return parse_number(value, DEFAULT_PAUSE, SECONDS_MAX, &s->pause);
	case KEY_TIMEOUT:
		return parse_number(value, 0, SECONDS_MAX, &s->timeout);
	case KEY_MIX_SCENARIO:
		return parse_scenario(value);
	case KEY_SERIAL:
		return parse_serial(value, s);
	case KEY_DUMP:
		if (!parse_choice(value, "fail,all,none,serial", &choice))
			return "fail, all, none or serial";
		s->dump = (enum dump_mode)choice;
		return NULL;
	case KEY_IDENTITY:
		if (!parse_choice(value, "yes,no", &choice))
			return "yes or no";
		s->anonymous = choice;
		return NULL;
	case KEY_EXIT:
		if (!parse_choice(value, "poweroff,reboot,halt,return", &choice))
			return "poweroff, reboot, halt or return";
		s->exit = (enum exit_mode)choice;
		return NULL;
	default:
		return NULL; /* a label, or a configuration that its own check vets */
	}
}

static bool is_list(enum setting_key key)
{
	return key == KEY_RUN || key == KEY_SKIP || key == KEY_REQUIRE || key == KEY_WAIVE;
}

static bool is_known(enum setting_key key, struct span glob)
{
	return catalogue_has(glob) || (key == KEY_WAIVE && (glob_matches(glob, POINT_CPUS) ||
							    glob_matches(glob, POINT_UNITS)));
}

static void vet_globs(struct settings *s, const char *where, enum setting_key key, struct span list)
{
	struct span item;
	bool any = !list.length;

	while (span_next(&list, &item)) {
		struct selector selector = { .glob = item };

		any = true;
		if ((key == KEY_WAIVE || key == KEY_REQUIRE) && !selector_parse(item, &selector))
			settings_refuse(s, where,
					"%s: '%.*s' is not GLOB[:model=06_4f][:stepping=A-B]"
					"[:microcode=A-B][:core=p|e|lpe]",
					key_names[key], QUOTED(item));
		else if (!is_known(key, selector.glob))
			settings_refuse(s, where, "%s: '%.*s' matches no check%s", key_names[key],
					QUOTED(selector.glob),
					span_has(selector.glob, ' ') ? "; put commas between globs"
								     : "");
	}
	if (!any)
		settings_refuse(s, where, "%s: the list has only commas", key_names[key]);
}

static char lower(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static enum setting_key find_key(struct span name)
{
	for (unsigned key = KEY_NONE + 1; key < KEY_COUNT; key++) {
		size_t same = 0;

		while (same < name.length && key_names[key][same] &&
		       lower(name.at[same]) == key_names[key][same])
			same++;
		if (same == name.length && !key_names[key][same])
			return (enum setting_key)key;
	}
	return KEY_NONE;
}

/* Free text must fit one quoted value of a file, and one line of the report. */
static char free_text_char(char c)
{
	if (c == '"')
		return '\'';
	return (char)(c < ' ' || c == ASCII_NONE ? '?' : c);
}

static struct span trim_in_place(char *string)
{
	struct span trimmed = span_trim(span_of(string));

	memmove(string, trimmed.at, trimmed.length);
	string[trimmed.length] = '\0';
	return span_of(string);
}

static void set_label(struct settings *s, const char *where, struct span value)
{
	struct text label = TEXT(s->value[KEY_LABEL]);

	for (struct span rest = value; rest.length;)
		text_add(&label, "%c", free_text_char(ascii_likeness(utf8_take(&rest))));
	if (trim_in_place(label.data).length > SETTINGS_LABEL_MAX)
		settings_refuse(s, where, "label: longer than %d characters", SETTINGS_LABEL_MAX);
}

static bool ends_with_reason_key(const struct text *stored)
{
	struct span rest = span_trim((struct span){ stored->data, stored->length });
	size_t length = strlen(SELECTOR_REASON_KEY);

	return rest.length > length &&
	       !strncmp(rest.at + rest.length - length, SELECTOR_REASON_KEY, length);
}

/*
 * Appends the value in lower case. A waiver's reason keeps its case; in quotes it may hold commas,
 * which become semicolons. Returns false for a character that has no place in it.
 */
static bool store(struct text *stored, enum setting_key key, struct span value)
{
	bool in_reason = false, quoted = false;

	while (value.length) {
		u32 character = utf8_take(&value);
		char c = ascii_likeness(character);

		if (in_reason && (c == '"' || is_curly_double_quote(character))) {
			quoted = !quoted;
			continue;
		}
		in_reason &= c != ',' || quoted;
		if (in_reason)
			c = (char)(c == ',' ? ';' : free_text_char(c));
		else if (c < ' ' || c == ASCII_NONE || c == '"')
			return false;
		else
			c = lower(c);
		in_reason |= key == KEY_WAIVE && c == '=' && ends_with_reason_key(stored);
		text_add(stored, "%c", c);
	}
	return !quoted;
}

void settings_begin_source(struct settings *s)
{
	s->seen = 0;
}

void settings_set(struct settings *s, const char *where, struct span name, struct span value)
{
	enum setting_key key = find_key(name);
	struct text stored = { s->value[key], SETTINGS_VALUE_MAX, 0 };

	if (key == KEY_NONE) {
		settings_refuse(s, where, "unknown key '%.*s'", QUOTED(name));
		return;
	}
	if (is_list(key) && s->seen & BIT(key))
		stored.length = strlen(stored.data);
	s->seen |= (u32)BIT(key);
	if (stored.length + 1 + value.length >= SETTINGS_VALUE_MAX) {
		settings_refuse(s, where, "%s: longer than %d characters", key_names[key],
				key == KEY_LABEL ? SETTINGS_LABEL_MAX : SETTINGS_VALUE_MAX - 2);
		return;
	}
	if (key == KEY_LABEL) {
		set_label(s, where, value);
		return;
	}
	text_add(&stored, "%s", stored.length && value.length ? "," : "");

	size_t start = stored.length;

	if (!store(&stored, key, value))
		settings_refuse(
			s, where,
			"%s: '%.*s' has a stray quote, or a character that is not plain ASCII",
			key_names[key], QUOTED(value));
	value = trim_in_place(stored.data + start);

	const char *expected = parse_value(s, key, value);

	if (expected)
		settings_refuse(s, where, "%s: '%.*s' is not %s", key_names[key], QUOTED(value),
				expected);
	else if (is_list(key) && !s->error[0])
		vet_globs(s, where, key, value);
}

bool settings_end_source(struct settings *s)
{
	if (s->soak && s->soak_round)
		settings_refuse(
			s, NULL,
			"soak.round=%llu replays one round in place of soak=%llu: remove it, "
			"or set soak=0",
			s->soak_round, s->soak);
	return !s->error[0];
}

void settings_write(const struct settings *s, struct text *file)
{
	for (unsigned key = KEY_NONE + 1; key < KEY_COUNT; key++) {
		struct span value = span_of(s->value[key]);
		bool plain = key != KEY_LABEL && !span_has(value, '#') && !span_has(value, ';') &&
			     !span_has(value, '\'');

		if (value.length)
			text_add(file, plain ? "%s=%s\r\n" : "%s=\"%s\"\r\n", key_names[key],
				 value.at);
	}
}

bool settings_has_all_cpus(const struct settings *s)
{
	return !s->value[KEY_CPUS][0] || !strcmp(s->value[KEY_CPUS], "all");
}

bool settings_has_cpu(const struct settings *s, u32 index)
{
	struct span list = span_of(s->value[KEY_CPUS]), item;
	struct range range;

	if (span_is(list, "boot"))
		return index == 0;
	if (settings_has_all_cpus(s))
		return true;
	while (span_next(&list, &item))
		if (span_range(item, span_number, &range) && range_has(range, index))
			return true;
	return false;
}

u32 settings_last_cpu(const struct settings *s)
{
	struct span list = span_of(s->value[KEY_CPUS]), item;
	struct range range;
	u64 last = 0;

	while (span_next(&list, &item))
		if (span_range(item, span_number, &range))
			last = MAX(last, range.last);
	return (u32)last;
}
