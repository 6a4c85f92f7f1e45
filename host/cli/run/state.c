/* A state's file is QEMU's migration stream, which includes the stick. */
#include "host/cli/run/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/files.h"
#include "host/cli/image/stick.h"
#include "host/cli/run/qemu.h"
#include "version.h"

#define STICK_USED MIB(3)
#define FAT_CACHE_PAGE KIB(64) /* the most that OVMF reads around what it needs */
#define PLACEHOLDER "\n# pmucheck run writes its settings here\n"
#define STATES_KEPT 12
#define STATE_NAME "[0-9a-f]{32}\\.(state|new)"
#define LOCK_POLL (20 * G_TIME_SPAN_MILLISECOND)

int state_new_stick(const struct plan *plan, GBytes *efi)
{
	static const char room[SETTINGS_FILE_MAX] = PLACEHOLDER;
	static char gap[FAT_CACHE_PAGE];
	int stick;

	g_setenv("SOURCE_DATE_EPOCH", "946684800", TRUE); /* so that mtools dates files alike */
	stick = stick_new(plan->stick_size);
	stick_add(stick, STICK_EFI_PATH, g_bytes_get_data(efi, NULL), g_bytes_get_size(efi));
	stick_add(stick, "before", gap, sizeof(gap));
	stick_add(stick, STICK_CONFIG_PATH, room, sizeof(room));
	stick_add(stick, "after", gap, sizeof(gap));
	return stick;
}

/* Where the settings go, or -1. */
static off_t find_room(int stick)
{
	char *disk = mmap(NULL, STICK_USED, PROT_READ, MAP_SHARED, stick, 0);
	const char *room;
	off_t offset;

	if (disk == MAP_FAILED)
		return -1;
	room = memmem(disk, STICK_USED, PLACEHOLDER, strlen(PLACEHOLDER));
	offset = room ? room - disk : -1;
	munmap(disk, STICK_USED);
	return offset;
}

void state_write_settings(int stick, const struct settings *settings)
{
	g_autofree char *text = config_as_file(settings);
	g_autofree char *padded = g_strndup(text, SETTINGS_FILE_MAX);

	if (pwrite(stick, padded, SETTINGS_FILE_MAX, find_room(stick)) != SETTINGS_FILE_MAX)
		cli_die(STATUS_INCOMPLETE, "cannot write the settings: %s", g_strerror(errno));
}

static void hash_identity(GChecksum *hash, const char *path)
{
	struct stat file = { 0 };

	stat(path, &file);
	g_checksum_update(hash, (const guchar *)&file.st_size, sizeof(file.st_size));
	g_checksum_update(hash, (const guchar *)&file.st_mtim, sizeof(file.st_mtim));
}

static char *state_key(const struct plan *plan, GBytes *efi)
{
	g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_auto(GStrv) machine = NULL;

	g_strv_builder_add_many(builder, PMUCHECK_BUILD, plan->qemu_version, NULL);
	qemu_add_machine(builder, plan);
	machine = g_strv_builder_end(builder);
	for (char **word = machine; *word; word++)
		g_checksum_update(hash, (const guchar *)*word, (gssize)strlen(*word) + 1);
	hash_identity(hash, plan->qemu);
	hash_identity(hash, qemu_ovmf());
	g_checksum_update(hash, g_bytes_get_data(efi, NULL), (gssize)g_bytes_get_size(efi));
	return g_strndup(g_checksum_get_string(hash), 32);
}

static int load(const char *path)
{
	int state = open(path, O_RDONLY | O_CLOEXEC);

	if (state >= 0)
		futimens(state, NULL); /* for evict() */
	return state;
}

static bool prepare_migration(struct qmp *qmp, int file)
{
	return qmp_execute(qmp, "qmp_capabilities", "{}", -1) &&
	       qmp_execute(qmp, "migrate-set-capabilities",
			   "{\"capabilities\": [{\"capability\": \"events\", \"state\": true}]}",
			   -1) &&
	       qmp_execute(qmp, "getfd", "{\"fdname\": \"state\"}", file);
}

bool state_resume(struct qmp *qmp, int state, int stick, const struct settings *settings)
{
	if (!prepare_migration(qmp, state) ||
	    !qmp_execute(qmp, "migrate-incoming", "{\"uri\": \"fd:state\"}", -1) ||
	    !qmp_await(qmp, "completed") || find_room(stick) < 0)
		return false;
	state_write_settings(stick, settings);
	return qmp_send(qmp, "cont", "{}", -1);
}

/* Boots until the plugin stops the machine at the entry, and has QEMU write it to `file`. */
static bool capture(const struct plan *plan, GBytes *efi, int stick, int file, gint64 deadline)
{
	g_autoptr(GPtrArray) pause = g_ptr_array_new();
	GStrvBuilder *argv = g_strv_builder_new();
	struct guest guest;
	struct qmp qmp;
	bool saved;

	qemu_add_machine(argv, plan);
	qemu_add_stick(argv, plan, stick);
	g_ptr_array_add(pause, "pause=on");
	qemu_add_plugin(argv, pause, efi);
	g_strv_builder_add(argv, "-S");
	qmp_start(&qmp, &guest, argv, plan->verbose, deadline);
	saved = prepare_migration(&qmp, file) &&
		qmp_execute(&qmp, "migrate-set-parameters", "{\"max-bandwidth\": 100000000000}",
			    -1) &&
		qmp_execute(&qmp, "cont", "{}", -1) && qmp_await(&qmp, "STOP") &&
		qmp_execute(&qmp, "migrate", "{\"uri\": \"fd:state\"}", -1) &&
		qmp_await(&qmp, "completed");
	guest_stop(&guest);
	if (plan->verbose)
		guest_let_talk(&guest);
	qmp_clear(&qmp);
	guest_clear(&guest);
	return saved;
}

static void save(const struct plan *plan, GBytes *efi, const char *stem, gint64 deadline)
{
	g_autofree char *draft = g_strconcat(stem, ".new", NULL);
	g_autofree char *path = g_strconcat(stem, ".state", NULL);
	int stick = state_new_stick(plan, efi);
	int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	bool saved = file >= 0 && capture(plan, efi, stick, file, deadline) && !fdatasync(file);

	if (!saved || rename(draft, path))
		unlink(draft);
	if (file >= 0)
		close(file);
	close(stick);
}

static gint64 last_use(const char *path)
{
	struct stat file;

	return stat(path, &file) ? 0 : file.st_mtime;
}

/* Removes the least recently used. A run that has one open keeps it. */
static void evict(const char *folder)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	g_autofree char *oldest = NULL;
	unsigned int count = 0;

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (!g_regex_match_simple("^" STATE_NAME "$", name, 0, 0))
			continue;
		count++;
		if (!oldest || last_use(path) < last_use(oldest)) {
			g_free(oldest);
			oldest = g_steal_pointer(&path);
		}
	}
	if (count >= STATES_KEPT && !unlink(oldest))
		evict(folder);
}

/* One byte of the lock file stands for each state, so that only its own users wait for it. */
static int lock(const char *folder, const char *key, gint64 deadline)
{
	g_autofree char *path = g_build_filename(folder, "lock", NULL);
	struct flock byte = { .l_type = F_WRLCK, .l_start = g_str_hash(key), .l_len = 1 };
	int fd = g_mkdir_with_parents(folder, 0700)
			 ? -1
			 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	while (fd >= 0 && fcntl(fd, F_SETLK, &byte)) {
		if ((errno != EAGAIN && errno != EACCES) || g_get_monotonic_time() > deadline) {
			close(fd);
			return -1;
		}
		g_usleep(LOCK_POLL);
	}
	return fd;
}

int state_open(const struct plan *plan, GBytes *efi, bool renew, gint64 deadline)
{
	g_autofree char *folder = files_cache();
	g_autofree char *key = state_key(plan, efi);
	g_autofree char *stem = g_build_filename(folder, key, NULL);
	g_autofree char *path = g_strconcat(stem, ".state", NULL);
	int state = renew ? -1 : load(path), locked;

	if (state >= 0)
		return state;
	locked = lock(folder, key, deadline);
	if (locked < 0)
		return -1;
	if (renew)
		unlink(path);
	state = load(path); /* another run may have made it meanwhile */
	if (state < 0) {
		if (isatty(STDERR_FILENO) || plan->verbose)
			cli_say("booting OVMF once, to save its state in %s", folder);
		evict(folder);
		save(plan, efi, stem, deadline);
		state = load(path);
	}
	close(locked);
	return state;
}
