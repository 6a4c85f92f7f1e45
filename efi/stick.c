#include "efi/stick.h"
#include "efi/board.h"
#include "lib/platform.h"
#include "lib/report.h"

#define READ EFI_FILE_MODE_READ
#define CREATE (EFI_FILE_MODE_READ | EFI_FILE_MODE_WRITE | EFI_FILE_MODE_CREATE)

/* Raw buffers leave this much free, so that they never cost a log. */
#define LOG_RESERVE KIB(512)
/* A log that would leave less is ended early, with its failures and its verdict. */
#define ENDING_RESERVE KIB(16)
#define ENDING_FAILURES_MAX 32

enum loss {
	LOSS_LOG,
	LOSS_END_OF_LOG,
	LOSS_BUFFERS,
	LOSS_STATE,
	LOSS_COUNT
};

static EFI_FILE *root, *folder, *log, *state;
static char run[16]; /* "run0001" */

static char pending[KIB(2)];
static size_t pending_size;
static bool in_check;	       /* the log has "# start", and no result since */
static bool short_of_room;     /* so the log is ended at the first chance */
static bool ended;	       /* it has "Bail out!" */
static unsigned late_failures; /* logged after that */

static EFI_STATUS open_in(EFI_FILE *parent, const char *name, u64 mode, u64 kind, EFI_FILE **file)
{
	CHAR16 wide[STICK_PATH_MAX];
	EFI_STATUS status = parent->Open(parent, file, WIDEN(wide, name), mode, kind);

	if (status)
		*file = NULL;
	return status;
}

static EFI_STATUS write_all(EFI_FILE *file, const void *data, size_t size)
{
	UINTN written = size;
	EFI_STATUS status = file->Write(file, &written, (void *)data);

	return status || written == size ? status : EFI_VOLUME_FULL;
}

static void complain(enum loss kind, EFI_STATUS status)
{
	static const char *const losses[LOSS_COUNT] = {
		[LOSS_LOG] = "no log is kept",
		[LOSS_END_OF_LOG] = "the log is cut short",
		[LOSS_BUFFERS] = "some raw buffers are not kept",
		[LOSS_STATE] = "a hang will not be remembered",
	};
	static bool said[LOSS_COUNT];
	const char *loss = losses[kind];

	if (said[kind] || said[LOSS_LOG])
		return;
	said[kind] = true;
	if (status == EFI_NO_MEDIA)
		note("%s: there is no volume of ours to write to", loss);
	else if (status == EFI_WRITE_PROTECTED || status == EFI_ACCESS_DENIED)
		note("%s: the stick is read-only", loss);
	else if (status == EFI_VOLUME_FULL)
		note("%s: the stick is full", loss);
	else
		note("%s: writing to the stick gave EFI error %u", loss, (u32)status);
}

void stick_open(void)
{
	EFI_SIMPLE_FILE_SYSTEM_PROTOCOL *volume =
		PROTOCOL_ON(our_device(), EFI_SIMPLE_FILE_SYSTEM_PROTOCOL_GUID);

	if (!volume || volume->OpenVolume(volume, &root))
		root = NULL;
}

EFI_STATUS stick_read(const char *name, void *data, size_t *size)
{
	EFI_FILE *file;
	EFI_STATUS status = root ? open_in(root, name, READ, 0, &file) : EFI_NO_MEDIA;

	if (status)
		return status;
	status = file->Read(file, size, data);
	file->Close(file);
	return status;
}

/* N of a name that starts with runN, in either case, or 0. */
static u32 run_number(const CHAR16 *name)
{
	u32 number = 0;

	for (size_t i = 0; i < 3; i++)
		if ((name[i] | 0x20) != "run"[i])
			return 0;
	for (size_t i = 3; i < 12 && name[i] >= '0' && name[i] <= '9'; i++)
		number = number * 10 + (u32)(name[i] - '0');
	return number;
}

/* A name that was used before would be overwritten, so a folder that cannot be read stops us. */
static EFI_STATUS name_run(void)
{
	union {
		EFI_FILE_INFO info;
		u8 room[sizeof(EFI_FILE_INFO) + 260 * sizeof(CHAR16)];
	} entry;
	struct text text = TEXT(run);
	u32 last = 0;

	for (;;) {
		UINTN size = sizeof(entry);
		EFI_STATUS status = folder->Read(folder, &size, &entry);

		if (status)
			return status;
		if (!size)
			break;

		u32 number = run_number(
			(const CHAR16 *)(entry.room + offsetof(EFI_FILE_INFO, FileName)));

		last = MAX(last, number);
	}
	text_add(&text, "run%04u", last + 1);
	return EFI_SUCCESS;
}

static u64 free_bytes(void)
{
	union {
		EFI_FILE_SYSTEM_INFO info;
		u8 room[256];
	} volume;
	UINTN size = sizeof(volume);

	if (root->GetInfo(root, &(EFI_GUID)EFI_FILE_SYSTEM_INFO_ID, &size, &volume))
		return ~0ULL;
	return volume.info.FreeSpace;
}

/* A system partition with only our program copied to it is not, nor an image fetched by HTTP. */
static bool is_our_stick(void)
{
	size_t none = 0;

	if (path_has(our_device(), MESSAGING_DEVICE_PATH, MSG_URI_DP))
		return false;
	return path_has(our_device(), MESSAGING_DEVICE_PATH, MSG_USB_DP) ||
	       !stick_read(STICK_CONFIG, pending, &none);
}

void stick_start_log(void)
{
	char name[STICK_PATH_MAX];
	struct text text = TEXT(name);
	EFI_STATUS status = root && is_our_stick()
				    ? open_in(root, "logs", CREATE, EFI_FILE_DIRECTORY, &folder)
				    : EFI_NO_MEDIA;

	/* One for each machine, so that a hang on one is not blamed on the next. */
	text_add(&text, "%08x.now", board_fingerprint());
	if (!status)
		status = open_in(folder, name, CREATE, 0, &state);
	text = TEXT(name);
	if (!status && free_bytes() < 2 * ENDING_RESERVE)
		status = EFI_VOLUME_FULL;
	if (!status)
		status = name_run();
	text_add(&text, "%s.tap", run);
	if (!status)
		status = open_in(folder, name, CREATE, 0, &log);
	if (status)
		complain(LOSS_LOG, status);
}

void stick_describe(void)
{
	if (log)
		report_line("# log: /logs/%s.tap", run);
}

static void write_pending(bool flush)
{
	EFI_STATUS status = pending_size ? write_all(log, pending, pending_size) : EFI_SUCCESS;

	pending_size = 0;
	if (!status && flush)
		status = log->Flush(log);
	short_of_room |= free_bytes() < ENDING_RESERVE;
	if (!status)
		return;
	complain(LOSS_END_OF_LOG, status);
	log->Close(log);
	log = NULL;
}

static void add_line(const char *line)
{
	size_t length = strlen(line);

	if (pending_size + length + 1 > sizeof(pending))
		write_pending(false);
	memcpy(pending + pending_size, line, length + 1);
	pending_size += length;
	pending[pending_size++] = '\n';
}

/* A log never stops between "# start" and the result, for that reads as a hang in the check. */
void stick_put_line(const char *line)
{
	bool is_failure = starts_with(line, "not ok "),
	     is_last = starts_with(line, REPORT_LAST_LINE);
	bool is_result = is_failure || starts_with(line, "ok ");

	if (log && short_of_room && !ended && !in_check) {
		add_line("Bail out! the stick is full, so only failures and the verdict follow");
		complain(LOSS_END_OF_LOG, EFI_VOLUME_FULL);
		ended = true;
	}
	if (!log)
		return;
	if (ended ? is_last || (is_failure && late_failures++ < ENDING_FAILURES_MAX)
		  : !short_of_room || is_result) {
		add_line(line);
		in_check = !is_result && (in_check || starts_with(line, "# start "));
	}
}

void platform_flush(void)
{
	if (log)
		write_pending(true);
}

const char *platform_store(const char *name, const void *data, size_t size)
{
	static char path[STICK_PATH_MAX + 32];
	struct text text = TEXT(path);
	EFI_FILE *dumps = NULL, *file = NULL;

	if (!log)
		return NULL;

	EFI_STATUS status = free_bytes() < size + LOG_RESERVE
				    ? EFI_VOLUME_FULL
				    : open_in(folder, run, CREATE, EFI_FILE_DIRECTORY, &dumps);

	if (!status)
		status = open_in(dumps, name, CREATE, 0, &file);
	if (!status)
		status = write_all(file, data, size);
	if (!status)
		status = file->Flush(file);
	if (file)
		(status ? file->Delete : file->Close)(file);
	if (dumps)
		dumps->Close(dumps);
	if (status) {
		complain(LOSS_BUFFERS, status);
		notes_print(); /* this may be the last check */
	}
	text_add(&text, "/logs/%s/%s", run, name);
	return status ? NULL : path;
}

void platform_state_load(char text[PLATFORM_STATE_SIZE])
{
	UINTN size = PLATFORM_STATE_SIZE;

	if (!state || state->SetPosition(state, 0) || state->Read(state, &size, text))
		size = 0;
	memset(text + size, 0, PLATFORM_STATE_SIZE - size);
}

void platform_state_save(const char text[PLATFORM_STATE_SIZE])
{
	if (!state)
		return;

	EFI_STATUS status = state->SetPosition(state, 0);

	if (!status)
		status = write_all(state, text, PLATFORM_STATE_SIZE);
	if (!status)
		status = state->Flush(state);
	if (!status)
		return;
	complain(LOSS_STATE, status);
	state->Delete(state); /* or the next boot would blame the check that it still names */
	state = NULL;
}

void stick_close(void)
{
	EFI_FILE *const files[] = { log, state, folder, root };

	for (size_t i = 0; i < COUNT(files); i++)
		if (files[i])
			files[i]->Close(files[i]);
}
