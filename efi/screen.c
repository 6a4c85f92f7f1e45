#include "efi/screen.h"
#include "efi/boot.h"
#include "lib/report.h"
#include "version.h"

/* Every display has 80 by 25. Writing to the last column would scroll. */
#define WIDTH 79
#define ROW_PROGRESS 2
#define ROW_LETTERS 2
#define ROW_SUMMARY 11
#define ROW_REMARKS 13
#define ROW_STATUS 24
#define REMARKS_MAX 10
#define DISPLAYS_MAX 16

#define LETTER_ROWS 7
#define LETTER_COLUMNS 5
#define PLAIN EFI_TEXT_ATTR(EFI_LIGHTGRAY, EFI_BLACK)

static struct display {
	SIMPLE_TEXT_OUTPUT_INTERFACE *out;
	s32 attribute;
	bool cursor;
} displays[DISPLAYS_MAX];
static size_t count;
static bool shows_progress;
static UINTN colours = PLAIN;

static char summary[WIDTH + 1], remarks[REMARKS_MAX][WIDTH + 1];
static unsigned remark_count;

static void put_at(UINTN column, UINTN row, UINTN attribute, const char *string)
{
	CHAR16 wide[WIDTH + 1];

	for (const struct display *d = displays; d < displays + count; d++) {
		d->out->SetAttribute(d->out, attribute);
		d->out->SetCursorPosition(d->out, column, row);
		d->out->OutputString(d->out, WIDEN(wide, string));
	}
}

static void put_row(UINTN row, const char *string)
{
	char line[WIDTH + 1];
	struct text text = TEXT(line);

	if (!count)
		return;
	text_add(&text, " %-*s", WIDTH, string);
	put_at(0, row, colours, line);
}

static void clear(UINTN attribute)
{
	colours = attribute;
	for (const struct display *d = displays; d < displays + count; d++) {
		d->out->SetAttribute(d->out, attribute);
		d->out->ClearScreen(d->out);
		d->out->EnableCursor(d->out, FALSE);
	}
	put_row(0, "pmucheck " PMUCHECK_BUILD);
}

/*
 * Other text outputs may lead to the serial port without saying so: EDK II's fan-out to every
 * console, and U-Boot's only console.
 */
static bool is_display(EFI_HANDLE handle)
{
	if (!PROTOCOL_ON(handle, EFI_DEVICE_PATH_PROTOCOL_GUID) ||
	    path_has(handle, MESSAGING_DEVICE_PATH, MSG_UART_DP))
		return false;
	return PROTOCOL_ON(handle, EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID) ||
	       path_has(handle, HARDWARE_DEVICE_PATH, HW_PCI_DP);
}

void screen_open(bool has_serial)
{
	EFI_GUID guid = EFI_SIMPLE_TEXT_OUTPUT_PROTOCOL_GUID;
	EFI_HANDLE handles[DISPLAYS_MAX];
	size_t found = handles_with(guid, handles, DISPLAYS_MAX);

	for (size_t i = 0; i < found; i++) {
		SIMPLE_TEXT_OUTPUT_INTERFACE *out = protocol_on(handles[i], guid);

		if (out && is_display(handles[i]))
			displays[count++] = (struct display){ out, out->Mode->Attribute,
							      out->Mode->CursorVisible };
	}
	shows_progress = has_serial;
	if (shows_progress)
		clear(PLAIN);
}

void screen_put_line(const char *line)
{
	SIMPLE_TEXT_OUTPUT_INTERFACE *out = system_table->ConOut;
	CHAR16 wide[REPORT_LINE_MAX + 1];

	shows_progress = false;
	if (!out)
		return;
	out->OutputString(out, WIDEN(wide, line));
	out->OutputString(out, WIDEN(wide, "\r\n"));
}

void screen_watch_line(const char *line)
{
	if (starts_with(line, REPORT_LAST_LINE)) {
		struct text text = TEXT(summary);
		const char *counts = line + strlen(REPORT_LAST_LINE);

		text_add(&text, "%.*s", (int)(strlen(counts) - strlen(REPORT_CRC_KEY "12345678")),
			 counts);
	}
	if (!starts_with(line, "not ok") && !starts_with(line, "Bail out!") &&
	    !starts_with(line, "# log:") && !starts_with(line, "# note:"))
		return;
	line += starts_with(line, "# ") ? 2 : 0;
	for (size_t at = 0; at < strlen(line) && remark_count < REMARKS_MAX; at += WIDTH - 1) {
		struct text text = TEXT(remarks[remark_count]);

		text_add(&text, "%s", remark_count == REMARKS_MAX - 1 ? "..." : line + at);
		if (shows_progress)
			put_row(ROW_REMARKS + remark_count, text.data);
		remark_count++;
	}
}

void screen_progress(u32 done, u32 total, const char *what)
{
	char line[WIDTH + 1];
	struct text text = TEXT(line);

	if (!shows_progress || !count)
		return;
	if (total)
		text_add(&text, "%u of %u: ", done + 1, total);
	text_add(&text, "%s", what);
	put_row(ROW_PROGRESS, line);
}

static void draw_letter(UINTN column, u8 letter)
{
	/* The letter, then its rows, five dots each. */
	static const u8 font[][1 + LETTER_ROWS] = {
		{ 'A', 14, 17, 17, 31, 17, 17, 17 }, { 'E', 31, 16, 16, 30, 16, 16, 31 },
		{ 'F', 31, 16, 16, 30, 16, 16, 16 }, { 'I', 31, 4, 4, 4, 4, 4, 31 },
		{ 'K', 17, 18, 20, 24, 20, 18, 17 }, { 'L', 16, 16, 16, 16, 16, 16, 31 },
		{ 'O', 14, 17, 17, 17, 17, 17, 14 }, { 'P', 30, 17, 17, 30, 16, 16, 16 },
		{ 'R', 30, 17, 17, 30, 20, 18, 17 }, { 'S', 15, 16, 16, 14, 1, 1, 30 },
	};

	for (size_t i = 0; i < COUNT(font); i++)
		for (UINTN row = 0; row < LETTER_ROWS && font[i][0] == letter; row++)
			for (UINTN dot = 0; dot < LETTER_COLUMNS; dot++)
				if (font[i][1 + row] & BIT(LETTER_COLUMNS - 1 - dot))
					put_at(column + 2 * dot, ROW_LETTERS + row,
					       EFI_WHITE | EFI_BACKGROUND_LIGHTGRAY, "##");
}

void screen_verdict(enum outcome outcome)
{
	static const u8 backgrounds[] = {
		[OUTCOME_PASS] = EFI_BACKGROUND_GREEN,
		[OUTCOME_FAIL] = EFI_BACKGROUND_RED,
		[OUTCOME_SKIP] = EFI_BACKGROUND_BLUE,
		[OUTCOME_ERROR] = EFI_BACKGROUND_MAGENTA,
	};
	const char *word = outcome_name(outcome);
	const UINTN pitch = 2 * LETTER_COLUMNS + 3, left = (WIDTH - strlen(word) * pitch) / 2 + 2;

	clear(EFI_WHITE | backgrounds[outcome]);
	for (size_t i = 0; word[i] && count; i++)
		draw_letter(left + i * pitch, (u8)word[i]);
	put_row(ROW_SUMMARY, summary);
	for (unsigned i = 0; i < remark_count; i++)
		put_row(ROW_REMARKS + i, remarks[i]);
}

void screen_status(const char *format, ...)
{
	char line[WIDTH + 1];
	struct text text = TEXT(line);
	va_list args;

	va_start(args, format);
	text_vadd(&text, format, args);
	va_end(args);
	put_row(ROW_STATUS, line);
}

void screen_close(void)
{
	for (const struct display *d = displays; d < displays + count; d++) {
		d->out->SetAttribute(d->out, (UINTN)d->attribute);
		d->out->EnableCursor(d->out, d->cursor);
	}
}
